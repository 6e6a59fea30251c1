"""A distinct folder for each case."""

from collections.abc import Iterable, Mapping

from prm_judge._base.folders import case_folder, with_hash
from prm_judge.schema import EvalCase


def assign_folders(cases: Iterable[EvalCase], existing: Mapping[str, str]) -> dict[str, str]:
    """Map case keys to folders that differ even on a file system that ignores letter case."""
    folders = dict(existing)
    taken = {folder.lower() for folder in folders.values()}
    for case in cases:
        key = case.key
        if key in folders:
            continue
        folder = case_folder(case.benchmark, case.model, case.task_name, case.case_id)
        while folder.lower() in taken:
            folder = with_hash(folder, key)
        taken.add(folder.lower())
        folders[key] = folder
    return folders
