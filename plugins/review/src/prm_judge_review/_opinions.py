"""What each reviewer has said of a case."""

from prm_judge.reviews import Labels


def opinions(file: Labels, key: str) -> dict[str, str]:
    """By reviewer, the last outcome that they gave independently."""
    return {one.reviewer: one.outcome for one in file.history.get(key, ()) if not one.settles}


def is_disputed(file: Labels, key: str) -> bool:
    return len(set(opinions(file, key).values())) > 1 and not file.latest[key].settles
