"""Values that change when a run folder's files do."""

from collections.abc import Iterable
from pathlib import Path

from prm_judge.digests import file_version, value_digest
from prm_judge.reviews import label_files, vote_files
from prm_judge.rubrics import STAGES


def of_reviews(root: Path) -> str:
    """What people say: labels, votes and rubrics."""
    return _of([*label_files(root), *vote_files(root), root / STAGES])


def of_edition(root: Path) -> str:
    """All that the analysis reads, but for labels and votes."""
    return _of(set(root.glob("[!.]*.json*")) - {*label_files(root), *vote_files(root)})


def _of(files: Iterable[Path]) -> str:
    return value_digest([(path.name, file_version(path)) for path in sorted(files)])
