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
from prm_judge.supplied import absolute, instruction_in, task_key
from prm_judge.text import count
from prm_judge_cases_folders._columns import take_interventions
from prm_judge_cases_folders._joins import Join, join, number_in, without_strays
from prm_judge_cases_folders._labels import is_credit, outcome_key, outcome_keys, settle, take_facts
from prm_judge_cases_folders._options import FolderOptions
from prm_judge_cases_folders._plain import PLAIN
from prm_judge_cases_folders._records import (
    DOUBTFUL_KEYS,
    POLICY_KEYS,
    TASK_KEYS,
    Record,
    as_episodes,
    counts_steps,
    records_in,
)
from prm_judge_cases_folders._rollouts import Caveat, Found, Rollout, fold_keys, noted
from prm_judge_cases_folders._tree import Tree


def read_side_files(found: Found, tree: Tree, options: FolderOptions) -> None:
    given = set(map(absolute, options.labels))
    if not options.side_files or not (files := [f for f in tree.side_files if f not in given]):
        return
    problems: list[str] = []
    used = _read_sidecars(found.rollouts, files, problems, has_codes=bool(options.codes))
    if found.layout.startswith(PLAIN) or not all(rollout.outcomes for rollout in found.rollouts):
        _Search(found, tree, options).among([file for file in files if file not in used], problems)
    if problems := list(dict.fromkeys(problems)):
        message = f"{count(len(problems), 'file')} beside the videos can't be used. "
        found.caveats.append(Caveat("damaged_files", message + problems[0]))


def _read_sidecars(
    rollouts: list[Rollout], files: list[Path], problems: list[str], *, has_codes: bool
) -> set[Path]:
    """Take the facts of each JSON file of a video's own name. Returns those with an outcome."""
    sidecars, by_name = [], {str(file): file for file in files}
    for rollout in rollouts:
        paths = [str(clip.path) for clip in rollout.cameras.values() if clip.is_whole]
        stems = [os.path.splitext(path)[0] for path in paths]
        stems += [f"{os.path.dirname(p)}/{rollout.name.rpartition('/')[2]}" for p in paths[:1]]
        with noted(problems):
            file = next(filter(None, (by_name.get(f"{stem}.json") for stem in stems)), None)
            if file is not None and isinstance(content := read_json(file), dict):
                sidecars.append((rollout, file, fold_keys(content)))
    # A label may also say what the object is.
    labels = (facts.get("label") for *_, facts in sidecars)
    has_labels = has_codes or any(is_label(label) or is_credit(label) for label in labels)
    for rollout, file, facts in sidecars:
        take_facts(rollout, facts if has_labels else _without(facts, "label"), file.name)
        _take_help(rollout, facts)
    return {file for rollout, file, _ in sidecars if file.name in rollout.outcomes}


class _Search:
    def __init__(self, found: Found, tree: Tree, options: FolderOptions) -> None:
        self._found, self._tree, self._has_codes = found, tree, bool(options.codes)
        self._renamed = {
            task_key(column): task_key(field) for field, column in pairs(options.columns)
        }
        self._below: dict[Path, list[Rollout]] = defaultdict(list)
        self._named: dict[tuple[Path, str], list[Rollout]] = defaultdict(list)
        filmed = (rollout for rollout in found.rollouts if rollout.cameras)
        for parent, own in grouped(filmed, lambda r: os.path.dirname(r.path)).items():
            for folder in (Path(parent), *Path(parent).parents):
                self._below[folder] += own
                for rollout in own:
                    stems = (clip.path.stem for clip in rollout.cameras.values() if clip.is_whole)
                    for name in {rollout.name.rpartition("/")[2], *stems}:
                        self._named[folder, name].append(rollout)
                if folder == tree.root:
                    break
        self._unfilmed: dict[object, Rollout] = {}

    def among(self, files: Sequence[Path], problems: list[str]) -> None:
        tables: dict[str, list[Record]] = defaultdict(list)
        owners: dict[Record, Rollout] = {}
        for file in files:
            with noted(problems):
                records = records_in(file, self._renamed)
                owner = self._owner(file, is_of_steps=any(map(counts_steps, records[:1])))
                records = as_episodes(records, is_of_one=bool(owner))
                name = self._tree.name_of(file)
                # Files of one episode each, named alike, make one table.
                if len(records) == 1 and owner:
                    owners[records[0]] = owner
                    name = name.replace(owner.name.rpartition("/")[2], "NAME")
                tables[re.sub(r"\d+", "N", name) if len(records) == 1 else name] += records
        used = set()
        for source, records in tables.items():
            if records and self._are_outcomes(records) and self._take(records, source, owners):
                used |= {record.file for record in records}
        self._found.passed_over += [self._tree.name_of(f) for f in files if f not in used]

    def _owner(self, file: Path, *, is_of_steps: bool) -> Rollout | None:
        """The one rollout in whose own folder it lies, or whose name its own starts with. Steps
        are those of the only rollout beside them."""
        folder = self._scope(file.parent)
        below = self._below[folder]
        if len(below) == 1 and (is_of_steps or folder.name in below[0].name.split("/")):
            return below[0]
        ends = [gap.start() for gap in re.finditer(r"[-_. ]|$", file.stem)]
        for name in (file.stem[:end] for end in reversed(ends)):
            if own := self._named.get((folder, name)):
                return own[0] if len(own) == 1 else None
        return None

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

    def _take(self, records: list[Record], name: str, owners: dict[Record, Rollout]) -> bool:
        folder = self._scope(Path(os.path.commonpath([record.file.parent for record in records])))
        if all(record in owners for record in records):
            joined: Join | None = Join({record: owners[record] for record in records}, {}, {})
        else:
            records = without_strays(records)
            joined = join(records, self._concerned(records, folder), folder)
        if not joined:
            if len(records) > 1:
                self._name(records, "fits no video's name or number. Add a column of their names")
            return False
        _refuse_rival_columns(records)
        _refuse_contradictions(joined)
        column = records[0].column
        column = next((own for own, field in self._renamed.items() if field == column), column)
        source = f"{column} in {name}"
        policies, tasks = _varying(records, POLICY_KEYS), _varying(records, TASK_KEYS)
        for record, rollout in joined.pairs.items():
            _describe(rollout, record, source, policies.get(record), tasks.get(record))
        if policies:
            _name_sessions(joined, folder.name)
        if len(joined.pairs) < len(records):
            self._add_unfilmed(records, joined, source, policies, tasks)
        return True

    def _concerned(self, records: list[Record], folder: Path) -> list[Rollout]:
        """As `results_act.json` is about `act/`."""
        words = re.split(r"[-_. ]", records[0].file.stem)
        runs = ["_".join(words[n:m]) for n in range(len(words)) for m in range(len(words), n, -1)]
        named = [own for run in sorted(runs, key=len) if (own := folder / run) in self._below]
        return self._below[named[-1] if named and records[0].file == records[-1].file else folder]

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


def _refuse_contradictions(joined: Join) -> None:
    """Such a table may be stale, or about other rollouts."""
    said: dict[Rollout, str | None] = {}
    for record, rollout in joined.pairs.items():
        if not is_label(value := record.own[record.column]):
            continue
        if said.setdefault(rollout, parse_label(value)) != parse_label(value):
            raise PrmJudgeError(
                f"{record.file} gives different outcomes to the views of {rollout.name}. If each "
                "file is a rollout, add --no-join-views."
            )
        label, source = settle(rollout)
        if label not in (None, said[rollout]):
            raise PrmJudgeError(
                f"{record.file} says that {rollout.name} is a {said[rollout]}, against {source}. "
                f"To go by it, add --labels {shlex.quote(str(record.file))}. To pass it over, "
                "move it away or add --no-side-files."
            )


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
    facts: dict[str, Any] = {"instruction": instruction_in(_without(record.fields, "description"))}
    facts |= _without(record.own, "description")  # in a table, it tells how the rollout went
    take_facts(rollout, facts, source, record.column)
    _take_help(rollout, record.own)
    if policy and not rollout.policy:
        # The folder that names the policy is no task.
        folders = rollout.task.split("/")
        own = [f for f in folders if f"_{task_key(policy)}_" not in f"_{task_key(f)}_"]
        rollout.policy, rollout.task = policy, "/".join(own)
    rollout.task = rollout.task or task or ""


def _without(facts: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in facts.items() if name != key}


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
