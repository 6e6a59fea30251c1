"""A run's judge: its name, the settings that affect its scores, and its fingerprint."""

import json
from collections.abc import Mapping
from typing import Any

from prm_judge._base.options import flag_of


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """What differs between two judges, in the user's terms."""
    if old["name"] != new["name"]:
        return [_change("--prm", old["name"], new["name"])]
    # A setting that only one side knows came with a newer plugin, whose default kept the scores.
    found = [
        _change(flag_of(name), old["settings"][name], value)
        for name, value in new["settings"].items()
        if old["settings"].get(name, value) != value
    ]
    if not old.get("legacy") and not new.get("legacy"):
        before, after = (_as_mapping(side["fingerprint"]) for side in (old, new))
        found += [
            _change(f"the judge's {name}", before.get(name), after.get(name))
            for name in {**before, **after}
            if before.get(name) != after.get(name)
        ]
    if len({old.get("code"), new.get("code")} - {None}) > 1:
        found.append("the judge's file was edited")
    return found


def _as_mapping(fingerprint: Any) -> Mapping[str, Any]:
    return fingerprint if isinstance(fingerprint, Mapping) else {"fingerprint": fingerprint}


def _change(name: str, old: Any, new: Any) -> str:
    before, after = (json.dumps(value, ensure_ascii=False) for value in (old, new))
    return f"{name} was {before} and is now {after}"
