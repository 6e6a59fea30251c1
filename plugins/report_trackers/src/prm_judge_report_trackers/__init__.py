"""Send a run's verdict, figures and tables to an experiment tracker."""

from pathlib import Path
from typing import Literal

import attrs

from prm_judge.plugin import Reporter, hookimpl, option
from prm_judge.results import Run


@attrs.frozen(kw_only=True)
class TrackerOptions:
    track: tuple[Literal["wandb", "mlflow", "tensorboard"], ...] = option(
        (),
        "Send the results to wandb, mlflow or tensorboard.",
        affects_results=False,
        separator=",",
        metavar="TRACKER",
    )
    track_step: int = option(
        0, "The training step at which --track logs the results.", affects_results=False, minimum=0
    )


def _write(run: Run, options: TrackerOptions) -> list[Path]:
    if not options.track:
        return []
    from prm_judge_report_trackers._clients import send

    return send(run, options.track, options.track_step)


@hookimpl
def prmjudge_reporters() -> list[Reporter]:
    summary = "The verdict, figures and tables in Weights & Biases, MLflow or TensorBoard."
    return [Reporter("trackers", _write, options=TrackerOptions, help=summary)]
