"""`prmjudge export`: a run's rollouts and curves as tables, and its scores for LeRobot."""

from pathlib import Path

from prm_judge.plugin import Command, Context, MetricFamily, Postprocessor, hookimpl
from prm_judge_export._options import ExportOptions


def _export(options: ExportOptions, context: Context) -> dict[Path, str]:
    from prm_judge_export._command import export

    return export(options, context)


def _render(written: dict[Path, str], _options: ExportOptions) -> str:
    return "\n".join(f"{path}: {content}" for path, content in written.items())


@hookimpl
def prmjudge_commands() -> list[Command]:
    return [
        Command(
            "export",
            _export,
            options=ExportOptions,
            help="Write a run's rollouts or curves as a table, or its scores for LeRobot.",
            uses=(Postprocessor, MetricFamily),
            render=_render,
        )
    ]
