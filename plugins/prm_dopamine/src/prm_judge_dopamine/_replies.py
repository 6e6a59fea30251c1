"""Read a score out of the model's reply."""

import re

OPENING = "<score"
"""Not the whole tag: its bracket shares a token with the sign."""
MAX_REPLY_TOKENS = 64

_NUMBER = r"\s*([+-]?[0-9]+(?:\.[0-9]+)?)\s*"
_TAGGED = re.compile(rf"{_NUMBER}(?:%|</score>)")
_BARE = re.compile(rf"{_NUMBER}%\s*")
_FINISHED = re.compile(r"<score>[^<%]*(?:%|</score>)")


def is_finished(reply: str) -> bool:
    return _FINISHED.search(reply) is not None


def parse_score(reply: str) -> float | None:
    """The score in [-1, 1], or None if the reply doesn't hold exactly one."""
    untagged, *tagged = reply.replace("\N{MINUS SIGN}", "-").split("<score>")
    # A model that recites the format writes several tags, and one of them says 0%.
    matches = [_TAGGED.match(text) for text in tagged] or [_BARE.fullmatch(untagged)]
    percentages = {float(match[1]) if match else None for match in matches}
    if len(percentages) > 1 or (percentage := percentages.pop()) is None:
        return None
    return round(min(max(percentage / 100, -1.0), 1.0), 10)


def quoted(reply: str) -> str:
    return repr(reply if len(reply) <= 200 else reply[:200] + "…")
