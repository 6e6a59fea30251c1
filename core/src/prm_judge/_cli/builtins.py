"""The core's own components, registered through the same hooks as any plugin's."""

from __future__ import annotations

from pathlib import Path

from prm_judge._analysis import curve_steps
from prm_judge._cases.manifest import load_manifest
from prm_judge._cli.commands import COMMANDS
from prm_judge._cli.doctor import DOCTOR
from prm_judge._runner.local import LocalOptions, LocalPool
from prm_judge._runner.no_judge import NO_JUDGE
from prm_judge.plugin import CaseLoader, Command, Executor, Judge, Postprocessor, hookimpl


def _is_not_a_folder(path: Path) -> bool:
    return not path.is_dir()


@hookimpl
def prmjudge_load_cases() -> list[CaseLoader]:
    return [
        CaseLoader(
            "manifest",
            _is_not_a_folder,
            lambda path, _: load_manifest(path),
            help="A table of cases.",
        )
    ]


@hookimpl
def prmjudge_judges() -> list[Judge]:
    return [NO_JUDGE]


@hookimpl
def prmjudge_postprocessors() -> list[Postprocessor]:
    return [
        Postprocessor(
            "outliers",
            curve_steps.replace_outliers,
            options=curve_steps.OutlierOptions,
            order=10,
            help="Replace isolated spikes by the local median.",
        ),
        Postprocessor(
            "smoothing",
            curve_steps.smooth,
            options=curve_steps.SmoothingOptions,
            order=20,
            help="Average each point with its neighbours.",
        ),
    ]


@hookimpl
def prmjudge_executors() -> list[Executor]:
    return [Executor("local", LocalPool, options=LocalOptions, help="This machine's GPUs or CPU.")]


@hookimpl
def prmjudge_commands() -> list[Command]:
    return [*COMMANDS, DOCTOR]
