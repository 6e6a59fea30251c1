"""One walk over a folder, which every layout then looks at."""

import os
import re
from pathlib import Path

import attrs

from prm_judge import PrmJudgeError
from prm_judge.frames import HDF5_SUFFIXES, IMAGE_SUFFIXES
from prm_judge.supplied import absolute
from prm_judge.text import natural_order

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".gif")
_SIDE_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml", ".csv", ".tsv", ".xlsx")
_MAX_DEPTH = 32


@attrs.define
class Tree:
    """Absolute paths, in natural order."""

    root: Path
    videos: list[Path] = attrs.Factory(list)
    frame_folders: list[Path] = attrs.Factory(list)
    arrays: list[Path] = attrs.Factory(list)
    hdf5_files: list[Path] = attrs.Factory(list)
    record_files: list[Path] = attrs.Factory(list)
    datasets: list[Path] = attrs.Factory(list)
    """LeRobot datasets, whose own files are not listed."""
    evaluations: list[Path] = attrs.Factory(list)
    """Folders with an `eval_info.json`."""
    side_files: list[Path] = attrs.Factory(list)
    """Those that may hold outcomes."""
    is_matched_by_file: bool = False
    """`--path-pattern` says what the files' names mean."""

    def name_of(self, folder: Path) -> str:
        """Empty for the root."""
        return "/".join(folder.relative_to(self.root).parts)


def is_source(path: Path) -> bool:
    return path.is_dir() or (path.suffix.lower() in HDF5_SUFFIXES and path.is_file())


def scan(folder: Path) -> Tree:
    tree = Tree(absolute(folder))
    try:
        if tree.root.is_file():
            tree.root = tree.root.parent
            sidecar = folder.with_suffix(".json")
            _add_files(tree.root, [f.name for f in (folder, sidecar) if f.is_file()], tree)
        else:
            _visit(tree.root, tree, ())
    except OSError as error:
        raise PrmJudgeError(f"Can't read {error.filename}: {error.strerror}.") from None
    episodes = (*tree.hdf5_files, *tree.record_files)
    for path in (*tree.videos, *episodes, *tree.frame_folders, *tree.arrays, *tree.datasets):
        if re.search("[\ud800-\udfff]", str(path)):
            raise PrmJudgeError(f"The name {os.fsencode(path)!r} is not UTF-8. Rename it.")
    return tree


def _visit(folder: Path, tree: Tree, above: tuple[str, ...]) -> None:
    real = os.path.realpath(folder)
    if real in above:  # a link back up
        return
    if len(above) > _MAX_DEPTH:
        raise PrmJudgeError(f"{folder} is over {_MAX_DEPTH} folders deep. Name a nearer folder.")
    if (folder / "meta" / "info.json").is_file():
        tree.datasets.append(folder)
        return
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith((".", "__MACOSX"))]
    files = [entry.name for entry in entries if not entry.is_dir()]
    if "run_params.json" in files:  # one of our own runs, with its copies of the videos
        return
    if "eval_info.json" in files:
        tree.evaluations.append(folder)
    _add_files(folder, files, tree)
    if sum(bool(re.search(r"\d", n)) for n in files if n.lower().endswith(IMAGE_SUFFIXES)) > 1:
        tree.frame_folders.append(folder)
    for name in sorted((entry.name for entry in entries if entry.is_dir()), key=natural_order):
        _visit(folder / name, tree, (*above, real))


def _add_files(folder: Path, names: list[str], tree: Tree) -> None:
    tree.videos += _with_suffix(folder, names, VIDEO_SUFFIXES)
    tree.arrays += _with_suffix(folder, names, (".npy", ".npz"))
    tree.side_files += _with_suffix(folder, names, _SIDE_SUFFIXES)
    tree.hdf5_files += _with_suffix(folder, names, HDF5_SUFFIXES)
    tree.record_files += [folder / name for name in sorted(names) if ".tfrecord" in name]


def _with_suffix(folder: Path, names: list[str], suffixes: tuple[str, ...]) -> list[Path]:
    chosen = [name for name in names if name.lower().endswith(suffixes)]
    return [folder / name for name in sorted(chosen, key=natural_order)]
