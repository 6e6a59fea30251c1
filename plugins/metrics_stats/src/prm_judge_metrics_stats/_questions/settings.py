"""Which settings differ between two runs, ours or those of PRM-as-a-Judge 1.5."""

from typing import Any

from prm_judge.results import Row, Run

_CURVE_FLAGS = (
    *("normalize", "source_type", "outlier_method", "outlier_threshold"),
    *("smoothing", "smoothing_weights", "event_min_change"),
)


def differing_settings(a: Run, b: Run) -> list[Row]:
    """A setting that only one run knows is listed with None for the other."""
    one, other = _settings(a), _settings(b)
    names = list(one | other)
    if a.params["judge"].get("legacy") or b.params["judge"].get("legacy"):
        # What 1.5 never recorded can't be said to differ.
        names = [name for name in names if name in one and name in other]
    return [
        {"name": name, "a": one.get(name), "b": other.get(name)}
        for name in names
        if one.get(name) != other.get(name)
    ]


def _settings(run: Run) -> dict[str, Any]:
    params, judge = run.params, run.params["judge"]
    fingerprint = judge.get("fingerprint")
    parts = fingerprint.items() if isinstance(fingerprint, dict) else [("", fingerprint)]
    return {
        "prm": judge["name"],
        **judge["settings"],
        **{f"fingerprint {name}".strip(): value for name, value in parts if value is not None},
        **{name: params[name] for name in _CURVE_FLAGS if name in params},
        **run.config,
    }
