"""Cases from LeRobot datasets and benchmark folders."""

from pathlib import Path

from prm_judge.plugin import CaseLoader, LoadedCases, hookimpl
from prm_judge_cases_folders._options import FolderOptions


def _load(folder: Path, options: FolderOptions) -> LoadedCases:
    from prm_judge_cases_folders._cases import load_folder

    return load_folder(folder, options)


@hookimpl
def prmjudge_load_cases() -> list[CaseLoader]:
    summary = "LeRobot datasets, benchmark results and plain folders of videos."
    return [CaseLoader("folders", Path.is_dir, _load, options=FolderOptions, help=summary)]
