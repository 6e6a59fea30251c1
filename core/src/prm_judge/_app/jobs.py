"""The jobs on stored runs, which the command line and the Python API share."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from prm_judge._analysis import publish
from prm_judge._app.context import Context
from prm_judge._base.errors import PrmJudgeError, disk_errors_explained
from prm_judge._plugins.loading import KINDS
from prm_judge._plugins.registry import Registry
from prm_judge._store import merge, outputs, stored_run
from prm_judge._store.stored_run import StoredRun
from prm_judge.plugin import Command
from prm_judge.results import Run


def call(command: Command, context: Context) -> tuple[Any, Any]:
    """The command's result, and its options."""
    options: object = context.settings.build(command.options)
    own = attrs.fields_dict(command.options).keys() - {"plugins"}
    with disk_errors_explained():
        if not command.uses:
            return command.run(options), options
        others = context.given({k: v for k, v in context.keywords.items() if k not in own})
        return command.run(options, others), options


def rebuild(root: Path, export: Path | None, context: Context) -> Run:
    with disk_errors_explained():
        if export or "format_version" not in stored_run.read_params(root):
            stored = read_judged(root)
            plan = context.plan(stored)
            if export:
                stored_run.refuse_foreign_files(export, plan.files, "--export")
            return publish.export(stored, plan, export)
        with stored_run.locked(root, briefly=True):
            stored = read_judged(root)
            plan = context.plan(stored)
            # Paths were found again on reading, so they now hold for where the run is today.
            stored.params |= {"run_root": str(root), "working_directory": os.getcwd()}
            outputs.write_plan(stored)
            return publish.publish(stored, plan)


def join(roots: Sequence[str | os.PathLike[str]], root: Path, context: Context) -> Run:
    runs = [stored_run.read_run(Path(source).expanduser()) for source in roots]
    if not runs:
        raise PrmJudgeError("Name the run folders to merge.")
    merged = merge.merged_run(runs, root)
    if not context.settings.is_set("stages") and (stages := merge.rubrics_of(runs).words):
        context = context.given({**context.keywords, "stages": stages})
    plan = context.plan(merged)
    with disk_errors_explained():
        stored_run.refuse_foreign_files(root, plan.files, "--run-root")
        with stored_run.locked(root):
            if stored_run.is_run(root):
                raise PrmJudgeError(f"{root} already holds a run. Merge into a new --run-root.")
            merge.copy_files(runs, merged)
            outputs.write_plan(merged)
            return publish.publish(merged, plan)


def read_judged(root: Path) -> StoredRun:
    stored = stored_run.read_run(root)
    # One that `watch` has begun has yet to see a rollout.
    if not stored.records and "sequential" not in stored.params:
        raise PrmJudgeError(
            f"{root} has no judged rollout yet. Use `prmjudge run --run-root` on it."
        )
    return stored


def describe_plugins(registry: Registry) -> list[dict[str, Any]]:
    return [
        {
            "name": plugin.name,
            "distribution": plugin.distribution,
            "version": plugin.version,
            "hooks": list(dict.fromkeys(KINDS[type(c)][1] for c in plugin.components)),
            "provides": [
                {"kind": KINDS[type(c)][0], "name": c.name, "help": c.help}
                for c in plugin.components
            ],
            "error": plugin.error,
        }
        for plugin in registry.plugins
        if not plugin.blocked
    ]
