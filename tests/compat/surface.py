"""Describe the public surface of the installed prm-judge.

`python -m tests.compat.surface > tests/data/surface/RELEASE.json` records a release's.
"""

import dataclasses
import importlib
import inspect
import json
import re
import shutil
import tempfile
from pathlib import Path

import attrs

import prm_judge
from tests.support import EXAMPLES, REPOSITORY, prmjudge, read_json, read_jsonl, write_jsonl

MODULES = [
    f"prm_judge{suffix}"
    for suffix in (
        *("", ".schema", ".results", ".plugin", ".hookspecs", ".frames", ".files", ".workers"),
        *(".testing", ".prm.base", ".prm.checkpoint"),
    )
]
COMMANDS = (
    *("run", "eval", "report", "visualize", "merge", "plugins", "serve", "rank", "compare"),
    "robometer-server",
)


def names():
    """Each public name's parameters, or None if it can't be called."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        hooks = [name for name in vars(module) if name.startswith("prmjudge_")]
        for name in getattr(module, "__all__", hooks):
            found |= _described(f"{module.__name__}.{name}", getattr(module, name))
    with tempfile.TemporaryDirectory() as folder:
        dry = prm_judge.check(EXAMPLES / "cases.jsonl", prm="recorded", limit=1, run_root=folder)
    for name, result in (("check()", dry), ("check().cases[0]", dry.cases[0])):
        found |= dict.fromkeys(f"{name}.{field}" for field in _fields(type(result)))
    return found


def _described(name, thing):
    found = {name: _parameters(thing)}
    if inspect.isclass(thing) and thing.__module__.startswith("prm_judge"):
        inherited = {member for base in (Exception, tuple) for member in dir(base)}
        for member in {*dir(thing), *_fields(thing)} - inherited:
            if not member.startswith("_"):
                found[f"{name}.{member}"] = _parameters(getattr(thing, member, None))
    return found


def _fields(cls):
    if attrs.has(cls):
        return [field.name for field in attrs.fields(cls)]
    return [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []


def _parameters(thing):
    if not (inspect.isfunction(thing) or (inspect.isclass(thing) and _fields(thing))):
        return None
    return [
        f"{p.kind.name} {p.name}{'' if p.default is p.empty else '='}"
        for p in inspect.signature(thing).parameters.values()
    ]


def flags(command):
    """Each flag, with a value if it takes one."""
    lines = re.findall(r"^  (--\S.*?)(?:  |$)", prmjudge(command, "--help-all").stdout, re.M)
    forms = [form.split() for line in lines for form in line.split(", ")]
    return sorted({form[0] + "=x" * (len(form) > 1) for form in forms if form[0].startswith("--")})


def json_keys(folder):
    """The path of every key in what a run with labels, votes and a failed case gives."""
    sample = REPOSITORY / "tests" / "data" / "format_1"
    root = shutil.copytree(sample, folder / "sample") / "run"
    prm_judge.report(root)
    fresh = prm_judge.run(EXAMPLES / "cases.jsonl", prm="recorded", run_root=folder / "fresh").root
    cases = read_jsonl(fresh / "per_case.jsonl")
    drawn = [{"case_id": c["case_id"], "label": c["label"], "drawn": "random"} for c in cases]
    write_jsonl(fresh / "labels.jsonl", drawn)
    prm_judge.report(fresh)
    documents = {
        "rank": prm_judge.rank(root),
        "compare": prm_judge.compare(fresh, fresh),
        "plugins": prm_judge.list_plugins(),
    }
    for run in (root, fresh):
        for name in ("run_params.json", "discovery_manifest.json", "run_summary.json"):
            documents[f"{run.name}/{name}"] = read_json(run / name)
        documents[f"{run.name}/per_case.jsonl"] = read_jsonl(run / "per_case.jsonl")
    files = [f"file {p.relative_to(fresh)}" for p in fresh.glob("**/[!.]*") if p.is_file()]
    return sorted({*_paths(documents, ""), *files})


def _paths(value, prefix):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{prefix}{key}"
            yield from _paths(item, f"{prefix}{key}.")
    elif isinstance(value, list):
        for item in value:
            yield from _paths(item, prefix)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        surface = {
            "names": dict(sorted(names().items())),
            "flags": {command: flags(command) for command in COMMANDS},
            "keys": json_keys(Path(scratch)),
        }
    print(json.dumps(surface, indent=0))
