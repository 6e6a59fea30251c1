"""Outcomes in the files that lie beside the videos."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from prm_judge import PrmJudgeError
from prm_judge.files import read_json
from prm_judge.grouping import grouped
from prm_judge.marks import is_label, parse_label
from prm_judge.plugin import pairs
from prm_judge.supplied import instruction_in, task_key
from prm_judge.text import count
from prm_judge_cases_folders._columns import take_interventions
from prm_judge_cases_folders._joins import Join, join, number_in
from prm_judge_cases_folders._labels import outcome_key, outcome_keys, take_facts
from prm_judge_cases_folders._names import EPISODE
from prm_judge_cases_folders._options import FolderOptions
from prm_judge_cases_folders._plain import PLAIN
from prm_judge_cases_folders._records import DOUBTFUL_KEYS, Record, records_in
from prm_judge_cases_folders._rollouts import Caveat, Found, Rollout, noted
from prm_judge_cases_folders._tree import Tree

_POLICY_KEYS = ("model", "policy", "policy_name", "model_name", "agent", "method")
_TASK_KEYS = ("task_name", "task", "task_id", "env_name", "env_id")


def read_side_files(found: Found, tree: Tree, options: FolderOptions) -> None:
    problems: list[str] = []
    used, is_plain = set(), found.layout.startswith(PLAIN)
    for rollout in found.rollouts if tree.side_files and options.side_files else ():
        with noted(problems):
            used.add(_read_sidecar(rollout))
    if options.side_files and (is_plain or not all(r.outcomes for r in found.rollouts)):
        search = _Search(found, tree, options)
        search.among([file for file in tree.side_files if file not in used], problems)
    if problems := list(dict.fromkeys(problems)):
        message = f"{count(len(problems), 'file')} beside the videos can't be used. "
        found.caveats.append(Caveat("damaged_files", message + problems[0]))


def _read_sidecar(rollout: Rollout) -> Path | None:
    """Take the facts of a JSON file of the video's own name. Returns it if it has the outcome."""
    paths = [clip.path for clip in rollout.cameras.values() if clip.is_whole]
    candidates = [path.with_suffix(".json") for path in paths if path.suffix]
    candidates += [path.parent / f"{rollout.name.rpartition('/')[2]}.json" for path in paths[:1]]
    file = next((file for file in candidates if file.is_file()), None)
    if file is not None and isinstance(content := read_json(file), dict):
        take_facts(rollout, content, file.name)
        _take_help(rollout, content)
        return file if file.name in rollout.outcomes else None
    return None


class _Search:
    def __init__(self, found: Found, tree: Tree, options: FolderOptions) -> None:
        self._found, self._tree, self._has_codes = found, tree, bool(options.codes)
        self._renamed = {
            task_key(column): task_key(field) for field, column in pairs(options.columns)
        }
        self._below: dict[Path, list[Rollout]] = defaultdict(list)
        self._names = {rollout.name for rollout in found.rollouts}
        self._unfilmed: dict[object, Rollout] = {}

    def among(self, files: Sequence[Path], problems: list[str]) -> None:
        for rollout in self._found.rollouts if files else ():
            for folder in rollout.path.parents if rollout.cameras else ():
                self._below[folder].append(rollout)
        tables: dict[object, list[Record]] = defaultdict(list)
        for file in files:
            with noted(problems):
                records = self._records(file)
                # Files of one episode each, named alike, make one table.
                pattern = re.sub(r"\d+", "N", self._tree.name_of(file))
                tables[pattern if len(records) == 1 else self._tree.name_of(file)] += records
        used = set()
        for source, records in tables.items():
            if records and self._are_outcomes(records) and self._take(records, str(source)):
                used |= {record.file for record in records}
        self._found.passed_over += [self._tree.name_of(f) for f in files if f not in used]

    def _records(self, file: Path) -> list[Record]:
        """The steps of one rollout make one record: a success if any step is."""
        records = records_in(file, self._renamed)
        values = [record.own[record.column] for record in records]
        is_of_one = len(self._below[self._scope(file.parent)]) == 1 or file.stem in self._names
        if len(records) > 1 and is_of_one and all(map(is_label, values)) and _are_steps(records):
            succeeded = any(parse_label(value) == "success" for value in values)
            return [attrs.evolve(records[-1], own={records[-1].column: succeeded}, keys=())]
        return records

    def _are_outcomes(self, records: list[Record]) -> bool:
        """A column such as `result` or `status` may hold anything."""
        column, values = records[0].column, [record.own[record.column] for record in records]
        labels = {parse_label(value) for value in values if is_label(value)}
        is_varied = len(set(map(str, values))) > 1
        is_coded = self._has_codes and column not in DOUBTFUL_KEYS
        if outcome_key([column]) or is_coded or "label" in self._renamed.values():
            return True
        if labels and column not in DOUBTFUL_KEYS and (is_varied or column != "status"):
            return True
        if is_varied:
            flags = f"--columns label={column}"
            flags += "" if column == "score" else " --codes success=VALUE failure=VALUE"
            self._name(records, f"may hold outcomes. If it does, add {flags}")
        return False

    def _scope(self, folder: Path) -> Path:
        return next((f for f in (folder, *folder.parents) if f in self._below), self._tree.root)

    def _take(self, records: list[Record], source: str) -> bool:
        folder = self._scope(Path(os.path.commonpath([record.file.parent for record in records])))
        # As results_act.json is about act/.
        words = re.split(r"[-_. ]", records[0].file.stem)
        runs = ["_".join(words[n:m]) for n in range(len(words)) for m in range(len(words), n, -1)]
        named = [own for run in sorted(runs, key=len) if (own := folder / run) in self._below]
        rollouts = self._below[
            named[-1] if named and records[0].file == records[-1].file else folder
        ]
        if not rollouts or not (joined := join(records, rollouts, folder)):
            if len(records) > 1:
                self._name(records, "fits no video's name or number. Give it with --labels")
            return False
        _refuse_rival_columns(records)
        source = f"{records[0].column} in {source}"
        policies, tasks = _varying(records, _POLICY_KEYS), _varying(records, _TASK_KEYS)
        for record, rollout in joined.pairs.items():
            _describe(rollout, record, source, policies.get(record), tasks.get(record))
        if policies:
            _name_sessions(joined, folder.name)
        self._add_unfilmed(records, joined, source, policies, tasks)
        return True

    def _add_unfilmed(
        self,
        records: list[Record],
        joined: Join,
        source: str,
        policies: dict[Record, str],
        tasks: dict[Record, str],
    ) -> None:
        """An outcome without a video is still a rollout, of the policy and task of its like."""
        everyone = list(joined.pairs.values())
        like = grouped(joined.pairs, lambda r: (joined.groups[r], policies.get(r), tasks.get(r)))
        kinds = {key: _only([joined.pairs[r] for r in own]) for key, own in like.items()}
        by_task = grouped(joined.pairs, tasks.get)
        of_task = {task: _only([joined.pairs[r] for r in own]) for task, own in by_task.items()}
        lost, usual = 0, everyone[0] if len({r.task for r in everyone}) == 1 else None
        for record in (record for record in records if record not in joined.pairs):
            policy, task = policies.get(record), tasks.get(record)
            peer = kinds.get((joined.groups[record], policy, task))
            if task and not peer:
                peer = of_task.get(task) or attrs.evolve(everyone[0], task=task, instruction="")
            if not (peer := peer or (usual if policy else None)):
                lost += 1
                continue
            name = joined.names[record]
            fresh = Rollout(
                name=name,
                cameras={},
                listed_in=record.file,
                benchmark=peer.benchmark,
                task=peer.task,
                policy=policy or peer.policy,
                instruction=peer.instruction,
                trial=number_in(name) if isinstance(peer.trial, int) else None,
            )
            key = (*fresh.identity[:3], fresh.name if fresh.trial is None else fresh.trial)
            if (rollout := self._unfilmed.setdefault(key, fresh)) is fresh:
                self._found.rollouts.append(fresh)
            _describe(rollout, record, source, None, None)
        if lost:
            raise PrmJudgeError(
                f"{records[0].file} has {count(lost, 'outcome')} without a video, whose task and "
                f"policy it doesn't say. To count them all, give that file as the source. To pass "
                "it over, add --no-side-files."
            )

    def _name(self, records: list[Record], trouble: str) -> None:
        column, file = records[0].column, records[0].file
        if not all(rollout.outcomes for rollout in self._below[self._scope(file.parent)]):
            message = f"the column {column} of {self._tree.name_of(file)} {trouble}."
            self._found.caveats.append(Caveat("missing_labels", message))


def _are_steps(records: list[Record]) -> bool:
    """Unless they name episodes of their own."""
    counters = [name for name in records[0].own if re.match(EPISODE, name)]
    is_listed = any(re.match(EPISODE, key) for key in records[0].keys)
    return not is_listed and all(records[0].own[c] == records[-1].own.get(c) for c in counters)


def _refuse_rival_columns(records: list[Record]) -> None:
    for record in (record for record in records if record.column not in ("success", "label")):
        rivals = [name for name in outcome_keys(record.own) if is_label(record.own[name])]
        if len({parse_label(record.own[name]) for name in rivals}) > 1:
            flags = " or ".join(f"--columns label={shlex.quote(name)}" for name in rivals)
            raise PrmJudgeError(f"{record.file} has outcomes that differ. Choose with {flags}.")


def _varying(records: list[Record], names: Sequence[str]) -> dict[Record, str]:
    """The first of these columns that every record has, unless all have one value."""
    for name in names:
        values = {record: record.fields.get(name) for record in records}
        if all(type(value) in (str, int) for value in values.values()):
            texts = {record: str(value).strip() for record, value in values.items()}
            return texts if len(set(texts.values())) > 1 else {}
    return {}


def _describe(
    rollout: Rollout, record: Record, source: str, policy: str | None, task: str | None
) -> None:
    facts: dict[str, Any] = {"instruction": instruction_in(record.fields)} | record.own
    take_facts(rollout, facts, source, record.column)
    _take_help(rollout, record.own)
    if policy and not rollout.policy:
        # The folder that names the policy is no task.
        folders = rollout.task.split("/")
        own = [f for f in folders if f"_{task_key(policy)}_" not in f"_{task_key(f)}_"]
        rollout.policy, rollout.task = policy, "/".join(own)
    rollout.task = rollout.task or task or ""


def _take_help(rollout: Rollout, facts: dict[str, Any]) -> None:
    if rollout.marks.interventions is None:
        take_interventions(rollout, facts)


def _name_sessions(joined: Join, folder: str) -> None:
    """A folder with one rollout of each policy is a trial, and no task."""
    rollouts = joined.pairs.values()
    if len({rollout.policy for rollout in rollouts}) == len(joined.pairs):
        for rollout in (own for own in rollouts if own.task.rpartition("/")[2] == folder):
            rollout.name, rollout.trial = f"{folder}/{rollout.name}", folder
            rollout.task = rollout.instruction


def _only(rollouts: list[Rollout]) -> Rollout | None:
    return rollouts[0] if len({rollout.identity[:3] for rollout in rollouts}) == 1 else None
