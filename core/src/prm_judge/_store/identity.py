"""A run's judge: its name, the settings that affect its scores, and its fingerprint."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from prm_judge._options import flag_of


def identity_of(params: Mapping[str, Any]) -> dict[str, Any]:
    if "judge" in params:
        return dict(params["judge"])
    # 1.5 recorded every flag, and no fingerprint.
    return {"name": params.get("prm"), "settings": dict(params), "legacy": True}


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """What differs between two judges, in the user's terms."""
    if old["name"] != new["name"]:
        return [_change("--prm", old["name"], new["name"])]
    # A setting that only one side knows came with a newer plugin, whose default kept the scores.
    found = [
        _change(flag_of(name), old["settings"][name], value)
        for name, value in new["settings"].items()
        if old["settings"].get(name, value) != value and _is_comparable(name, old, new)
    ]
    if not old.get("legacy") and not new.get("legacy"):
        before, after = (_as_mapping(side["fingerprint"]) for side in (old, new))
        found += [
            _change(f"the judge's {name}", before.get(name), after.get(name))
            for name in {**before, **after}
            if before.get(name) != after.get(name)
        ]
    return found


def _is_comparable(name: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Of all the flags that 1.5 recorded, only the judge's own count."""
    if not (old.get("legacy") and new.get("legacy")):
        return True
    return name in ("prm_path", "eval_mode", "frame_interval") or name.endswith(("_fps", "_view"))


def _as_mapping(fingerprint: Any) -> Mapping[str, Any]:
    return fingerprint if isinstance(fingerprint, Mapping) else {"fingerprint": fingerprint}


def _change(name: str, old: Any, new: Any) -> str:
    before, after = (json.dumps(value, ensure_ascii=False) for value in (old, new))
    return f"{name} was {before} and is now {after}"
