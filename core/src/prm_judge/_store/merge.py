"""Join runs or shards of one judge."""

import contextlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from prm_judge import reviews
from prm_judge._base.errors import PrmJudgeError
from prm_judge._store.folders import assign_folders
from prm_judge._store.identity import differences
from prm_judge._store.stored_run import FORMAT_VERSION, StoredRun
from prm_judge.files import append_jsonl, read_jsonl, to_json, write_file
from prm_judge.rubrics import Rubrics, read_rubrics
from prm_judge.schema import EvalCase

log = logging.getLogger("prm_judge")
_OWN_FILES = {"per_case.jsonl", "journal.jsonl", "cases.jsonl"}


def merged_run(runs: Sequence[StoredRun], root: Path) -> StoredRun:
    """One run at `root` with every case of `runs`. Nothing is written."""
    first = runs[0]
    owners: dict[str, StoredRun] = {}
    for run in runs:
        if changes := differences(first.params["judge"], run.params["judge"]):
            raise PrmJudgeError(
                f"{first.root} and {run.root} have different judges: {'; '.join(changes)}. "
                "To set them side by side, use `prmjudge compare`."
            )
        for case in run.cases:
            if case.key in owners:
                raise PrmJudgeError(
                    f"{case.key} is in both {owners[case.key].root} and {run.root}, and would "
                    "count twice. Merge runs of different rollouts."
                )
            owners[case.key] = run
    cases = _in_manifest_order(runs)
    folders = assign_folders(cases, {})
    records = {
        key: attrs.evolve(run.records[key], folder=folders[key])
        for key, run in owners.items()
        if key in run.records
    }
    warnings = [w for run in runs for w in run.params.get("source_warnings", ())]
    params = first.params | {
        "format_version": FORMAT_VERSION,
        "run_root": str(root.absolute()),
        "merged_from": [str(run.root.absolute()) for run in runs],
        "shard_index": None,
        "num_shards": None,
        "source_warnings": [w for i, w in enumerate(warnings) if w not in warnings[:i]],
        "sampling_steps": {
            k: v for r in runs for k, v in r.params.get("sampling_steps", {}).items()
        },
        "missing_shards": missing_shards(runs),
    }
    return StoredRun(
        root, params, cases, records, first.metrics, [p for run in runs for p in run.damage]
    )


def rubrics_of(runs: Sequence[StoredRun]) -> Rubrics:
    merged = Rubrics()
    for run in runs:
        for task, rubric in read_rubrics(run.root).by_task.items():
            if merged.by_task.get(task, rubric) != rubric:
                raise PrmJudgeError("The runs differ in --stages. Give one for all.")
            merged = merged.with_rubric(rubric, task)
    return merged


def copy_files(runs: Sequence[StoredRun], merged: StoredRun) -> None:
    """Each case's folder, and the lines that users added to a run, such as votes and labels."""
    _copy_imported(runs, merged.root)
    for run in runs:
        for case in run.cases:
            record = run.records.get(case.key)
            if record and (run.root / record.folder).is_dir():
                target = merged.root / merged.records[case.key].folder
                shutil.copytree(run.root / record.folder, target, dirs_exist_ok=True)
        _copy_tables(run, merged.root)
        for file in sorted(run.root.glob("[!.]*.jsonl")):
            if file.name not in (*_OWN_FILES, reviews.IMPORTED):
                for _, row in read_jsonl(file, fold_keys=False, on_problem=_passed_over):
                    append_jsonl(merged.root / file.name, row)


def _copy_imported(runs: Sequence[StoredRun], root: Path) -> None:
    """A run also keeps the given labels of cases that it lacks. Their own run has the last word."""
    own, foreign = list[bytes](), list[bytes]()
    for run in (run for run in runs if (run.root / reviews.IMPORTED).exists()):
        names = {tuple(reviews._identity(case).values()) for case in run.cases}
        for _, row in read_jsonl(run.root / reviews.IMPORTED, on_problem=_passed_over):
            is_own = tuple(map(row.get, reviews._IDENTITY)) in names
            (own if is_own else foreign).append(to_json(row) + b"\n")
    if own or foreign:
        write_file(root / reviews.IMPORTED, b"".join(foreign + own))


def _copy_tables(run: StoredRun, root: Path) -> None:
    """Labels and votes in other formats join the merged run's JSON Lines, ahead of the run's."""
    cases, rubrics = {case.key: case for case in run.cases}, read_rubrics(run.root)
    for file in reviews.label_files(run.root):
        if file.name != reviews.LABELS:
            with _unless_unreadable():
                labels = reviews.read_labels(file, run.cases, None, _passed_over, rubrics=rubrics)
                for key, label in labels.latest.items():
                    line = reviews._line(reviews._identity(cases[key]), label, label.video_digest)
                    append_jsonl(root / reviews.LABELS, line)
    for file in reviews.vote_files(run.root):
        if file.name != reviews.VOTES:
            with _unless_unreadable():
                for vote in reviews.read_votes(file, _passed_over):
                    append_jsonl(root / reviews.VOTES, vote._asdict())


@contextlib.contextmanager
def _unless_unreadable() -> Iterator[None]:
    try:
        yield
    except PrmJudgeError as error:
        _passed_over(str(error))


def _passed_over(problem: str) -> None:
    log.warning("Not copied: %s", problem)


def _in_manifest_order(runs: Sequence[StoredRun]) -> list[EvalCase]:
    """Case j of the manifest went to shard j mod N."""
    if _shard_count(runs) is None:
        return [case for run in runs for case in run.cases]
    placed = [
        (position, run.params["shard_index"], case)
        for run in runs
        for position, case in enumerate(run.cases)
    ]
    return [case for *_, case in sorted(placed, key=lambda item: item[:2])]


def missing_shards(runs: Sequence[StoredRun]) -> list[int]:
    """Those that one of the runs lacks, and that none of them holds."""
    lacking = []
    for params in (run.params for run in runs):
        others = set(range(params.get("num_shards") or 0)) - {params.get("shard_index")}
        lacking.append(others | set(params.get("missing_shards", ())))
    partial = [shards for shards in lacking if shards]
    return sorted(set.intersection(*partial)) if partial else []


def _shard_count(runs: Sequence[StoredRun]) -> int | None:
    counts = {run.params.get("num_shards") for run in runs}
    return counts.pop() if len(counts) == 1 else None
