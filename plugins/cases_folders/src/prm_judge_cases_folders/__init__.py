"""Cases from LeRobot datasets and benchmark folders."""

from pathlib import Path

from prm_judge.frames import HDF5_SUFFIXES
from prm_judge.plugin import CaseLoader, LoadedCases, hookimpl
from prm_judge_cases_folders._options import FolderOptions
from prm_judge_cases_folders._tree import VIDEO_SUFFIXES


def _accepts(path: Path) -> bool:
    is_episodes = (
        path.suffix.lower() in (*HDF5_SUFFIXES, *VIDEO_SUFFIXES) or ".tfrecord" in path.name
    )
    return is_episodes or str(path).startswith("hf:") or path.is_dir()


def _load(folder: Path, options: FolderOptions) -> LoadedCases:
    from prm_judge_cases_folders._cases import load_folder

    return load_folder(folder, options)


@hookimpl
def prmjudge_load_cases() -> list[CaseLoader]:
    summary = "LeRobot, HDF5 and RLDS datasets, benchmark results and plain folders of videos."
    return [CaseLoader("folders", _accepts, _load, options=FolderOptions, help=summary)]
