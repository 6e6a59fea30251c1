"""Each tracker's client, set up by its own variables, such as `WANDB_PROJECT`.

A run that the calling program has open is logged to, and left open.
"""

import contextlib
import logging
import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from prm_judge import PrmJudgeError
from prm_judge.columns import Columns
from prm_judge.plugin import library
from prm_judge.results import Run
from prm_judge.text import root_flag
from prm_judge_markup import format_value
from prm_judge_report_trackers._content import PREFIX, Content, content_of

log = logging.getLogger("prm_judge")

_MARKDOWN_ROWS = 200
_PROJECT = "prm-judge"
_ALLOW_FOLDER = "MLFLOW_ALLOW_FILE_STORE"


def send(run: Run, trackers: Iterable[str], step: int) -> list[Path]:
    """One tracker's failure does not keep the results from the others."""
    content, failures = content_of(run), []
    for name in (chosen := dict.fromkeys(trackers)):
        try:
            _CLIENTS[name](content, step, run.files_dir)
        except Exception as error:
            failures.append(f"{name}: {str(error).rstrip('.')}.")
    if failures:
        raise PrmJudgeError(
            f"{' '.join(failures)} The run itself is safe. Send it again with `prmjudge report "
            f"{root_flag(run.root)} --track NAME`."
        )
    return [run.files_dir / "tensorboard"] if "tensorboard" in chosen else []


def _wandb(content: Content, step: int, folder: Path) -> None:
    wandb = library("wandb", "--track wandb")
    with contextlib.ExitStack() as stack:
        run = wandb.run or stack.enter_context(
            wandb.init(
                project=os.environ.get("WANDB_PROJECT") or _PROJECT,
                name=os.environ.get("WANDB_NAME") or content.name,
                dir=os.environ.get("WANDB_DIR") or str(folder),
                job_type="eval",
                # By default it uploads the command line, the terminal's output and the paths.
                settings=wandb.Settings(
                    x_disable_meta=True,
                    x_disable_machine_info=True,
                    x_disable_stats=True,
                    x_save_requirements=False,
                    console="off",
                    disable_git=True,
                    disable_code=True,
                    save_code=False,
                ),
            )
        )
        run.config.update({PREFIX: content.settings}, allow_val_change=True)
        tables = {
            f"{PREFIX}/tables/{name}": wandb.Table(
                columns=[*table], data=[*map(list, zip(*table.values(), strict=True))]
            )
            for name, table in content.tables.items()
        }
        # Its own axis, because W&B drops whatever is logged at a step that training has passed.
        run.define_metric(f"{PREFIX}/*", step_metric=f"{PREFIX}/step")
        run.log({f"{PREFIX}/step": step, **content.figures, **tables})
        run.summary[f"{PREFIX}/verdict"] = content.verdict


def _mlflow(content: Content, step: int, _folder: Path) -> None:
    mlflow = library("mlflow", "--track mlflow")
    uri = mlflow.get_tracking_uri()
    scheme = urlsplit(uri).scheme
    is_folder = scheme in ("", "file")
    with contextlib.ExitStack() as stack:
        # MLflow wants a folder confirmed, but takes one only where the user named or filled it.
        if is_folder and _ALLOW_FOLDER not in os.environ:
            os.environ[_ALLOW_FOLDER] = "true"
            stack.callback(os.environ.pop, _ALLOW_FOLDER)
        if is_ours := mlflow.active_run() is None:
            stack.enter_context(_start_mlflow_run(mlflow, content.name, is_folder=is_folder))
        mlflow.log_metrics(content.figures, step=step)
        mlflow.set_tag(f"{PREFIX}.verdict", content.verdict[:5000])
        folder = f"{PREFIX}/step_{step}"
        mlflow.log_text(content.verdict, f"{folder}/verdict.txt")
        mlflow.log_dict(content.settings, f"{folder}/settings.json")
        for name, table in content.tables.items():
            mlflow.log_table(table, f"{folder}/{name}.json")
    # For a server, MLflow prints the run's address itself.
    if is_ours and (is_folder or scheme == "sqlite"):
        log.info(
            "To see the run in MLflow: `pip install mlflow==%s`, then "
            "`%smlflow ui --backend-store-uri %s`.",
            mlflow.__version__,  # another version refuses the database's schema
            f"{_ALLOW_FOLDER}=true " if is_folder else "",
            shlex.quote(uri),
        )


def _start_mlflow_run(mlflow: Any, name: str, *, is_folder: bool) -> Any:
    if "MLFLOW_RUN_ID" in os.environ:
        return mlflow.start_run()
    experiment = None
    is_chosen = os.environ.get("MLFLOW_EXPERIMENT_NAME") or os.environ.get("MLFLOW_EXPERIMENT_ID")
    # A folder has the default experiment only if MLflow made the folder itself.
    if is_folder and not is_chosen and not mlflow.get_experiment_by_name("Default"):
        known = mlflow.get_experiment_by_name(_PROJECT)
        experiment = known.experiment_id if known else mlflow.create_experiment(_PROJECT)
    # Its own tag for the source is the program's absolute path.
    tags = {"mlflow.source.name": "prmjudge"}
    return mlflow.start_run(experiment_id=experiment, run_name=name, tags=tags)


def _tensorboard(content: Content, step: int, folder: Path) -> None:
    client = library("tensorboardX", "--track tensorboard")
    with client.SummaryWriter(str(folder / "tensorboard")) as writer:
        for tag, value in content.figures.items():
            writer.add_scalar(tag, value, step)
        writer.add_text(f"{PREFIX}/verdict", _escaped(content.verdict), step)
        for name, table in content.tables.items():
            writer.add_text(f"{PREFIX}/tables/{name}", _markdown(table), step)


def _markdown(table: Columns) -> str:
    rows = [[*table], *zip(*(cells[:_MARKDOWN_ROWS] for cells in table.values()), strict=True)]
    header, *body = (
        "| " + " | ".join(_escaped(" ".join(format_value(c).split())) for c in row) + " |"
        for row in rows
    )
    rest = len(next(iter(table.values()))) - len(body)
    more = [f"\nAnd {rest:,} more rows, which `prmjudge export` writes."] if rest else []
    return "\n".join([header, "|" + "---|" * len(table), *body, *more])


def _escaped(text: str) -> str:
    return re.sub(r"[&<>\\`*_\[\]|#]", lambda match: f"&#{ord(match[0])};", text)


_CLIENTS = {"wandb": _wandb, "mlflow": _mlflow, "tensorboard": _tensorboard}
