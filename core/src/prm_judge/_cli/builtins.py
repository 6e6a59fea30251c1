"""The core's own components, registered through the same hooks as any plugin's."""

from pathlib import Path

from prm_judge._cases.manifest import load_manifest
from prm_judge._cli.commands import COMMANDS
from prm_judge._runner.no_judge import NO_JUDGE
from prm_judge.plugin import CaseLoader, Command, Judge, LoadedCases, hookimpl


@hookimpl
def prmjudge_load_cases() -> list[CaseLoader]:
    def load(path: Path, _options: object) -> LoadedCases:
        return load_manifest(path)

    return [
        CaseLoader("manifest", lambda path: not path.is_dir(), load, help="A table of rollouts.")
    ]


@hookimpl
def prmjudge_judges() -> list[Judge]:
    return [NO_JUDGE]


@hookimpl
def prmjudge_commands() -> list[Command]:
    return COMMANDS
