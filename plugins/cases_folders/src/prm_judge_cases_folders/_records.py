"""The episodes that a JSON, YAML or CSV file gives outcomes for, however it nests them."""

import functools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import yaml

from prm_judge import PrmJudgeError
from prm_judge.files import read_json, read_jsonl
from prm_judge.grouping import grouped
from prm_judge.marks import is_label, parse_label
from prm_judge.plugin import Columns, read_table
from prm_judge.supplied import task_key
from prm_judge_cases_folders._labels import outcome_key
from prm_judge_cases_folders._names import EPISODE
from prm_judge_cases_folders._rollouts import reading

_VAGUE_KEYS = (
    "label",
    "outcome",
    "result",
    "goal_reached",
    "won",
    "termination_reason",
    "status",
)
DOUBTFUL_KEYS = ("failed", "failure", "completed", "score")
"""Each has other meanings too."""
_OF_ANY_LEVEL = ("status", *DOUBTFUL_KEYS)
POLICY_KEYS = ("model", "policy", "policy_name", "model_name", "agent", "method")
TASK_KEYS = ("task_name", "task", "task_id", "env_name", "env_id")
EPISODE_KEY = rf"(eval_)?({EPISODE}|case)(_?(id|idx|ix|index|num|number|no|nr|name))?"
_STEP = re.compile(r"(global_|time_?|train_)?step|frame(_index|_idx)?|epoch|iter(ation)?")
_MENTION = re.compile(
    rb"s\0?u\0?c\0?c|label|outcome|result|status|true|false|fail|pass|solv|reach|won|complet|score",
    re.I,
)
_HEAD_BYTES, _MOST_YAML_BYTES = 2**16, 2**20
_MAX_DEPTH, _SPARE_NODES = 8, 50_000


@attrs.frozen(eq=False)
class Record:
    file: Path
    column: str
    """The one with the outcome."""
    own: dict[str, Any]
    above: dict[str, Any]
    """The plain values of the objects that it lies in."""
    keys: tuple[str, ...]
    """Those under which it lies."""

    @property
    def fields(self) -> dict[str, Any]:
        return self.above | self.own


def records_in(file: Path, renamed: Mapping[str, str]) -> list[Record]:
    """`renamed` gives the field that the user says a column is."""
    with reading(file):
        with file.open("rb") as stream:
            # A log of steps may be long, and says in its first lines what it holds.
            is_listed = file.suffix.lower() in (".jsonl", ".csv", ".tsv")
            if is_listed and not renamed and not _MENTION.search(stream.read(_HEAD_BYTES)):
                return []
        records = list(_Walk(file, renamed).of(_content(file), {}, ()))
    # An export's success is partly the judge's.
    return [] if any("judge_success" in record.own for record in records) else records


def as_episodes(records: list[Record], *, is_of_one: bool) -> list[Record]:
    """An episode's steps make one record: a success if any step is. `is_of_one` says that the file
    seems to be about one rollout."""
    if len(records) < 2:
        return records
    counters = [name for name in records[0].own if re.fullmatch(EPISODE_KEY, name)]
    is_listed = any(re.match(EPISODE, key) for key in records[0].keys)
    if not (counts_steps(records[0]) if counters else is_of_one and not is_listed):
        return records
    naming = (*counters, *POLICY_KEYS, *TASK_KEYS, "seed", "env", "video", "file")
    episodes = grouped(records, lambda r: (r.keys, *(str(r.fields.get(n)) for n in naming)))
    return [_as_one(steps) for steps in episodes.values()]


def counts_steps(record: Record) -> bool:
    return any(map(_STEP.fullmatch, record.own))


def _as_one(steps: list[Record]) -> Record:
    done = (s for s in steps if is_label(v := s.own[s.column]) and parse_label(v) == "success")
    return next(done, steps[-1])


def _content(file: Path) -> Any:
    match file.suffix.lower():
        case ".json":
            content = read_json(file)
            # As in successes.json, a list of plain values goes by the file's name.
            is_column = isinstance(content, list) and not any(isinstance(v, dict) for v in content)
            return {file.stem: content} if is_column else content
        case ".jsonl":
            return [row for _, row in read_jsonl(file, fold_keys=False)]
        case ".yaml" | ".yml":
            if file.stat().st_size > _MOST_YAML_BYTES:
                raise PrmJudgeError(f"{file} is over the limit of 1 MiB for YAML.")
            try:
                return yaml.safe_load(file.read_bytes())
            except (yaml.YAMLError, RecursionError) as error:
                raise ValueError(error) from None
    usual = ("success", *_VAGUE_KEYS, "episode", "trial", "video", "file", "policy", "task")
    return [row for _, row in read_table(file, Columns((), {}, usual=usual))]


class _Walk:
    def __init__(self, file: Path, renamed: Mapping[str, str]) -> None:
        self._file, self._renamed = file, renamed
        self._name = functools.cache(self._field_of)
        # Only YAML's aliases can make more objects than the file has bytes.
        self._nodes, self._most_nodes = 0, file.stat().st_size + _SPARE_NODES

    def of(
        self, node: Any, above: dict[str, Any], keys: tuple[str, ...], depth: int = 0
    ) -> Iterator[Record]:
        self._nodes += 1
        if self._nodes > self._most_nodes:
            raise PrmJudgeError(f"{self._file} is over the limit of {self._most_nodes:,} objects.")
        if depth > _MAX_DEPTH:
            return
        if isinstance(node, dict):
            yield from self._of_object(node, above, keys, depth)
        elif isinstance(node, list) and node and isinstance(node[0], dict):
            for item in node:
                yield from self.of(item, above, keys, depth + 1)

    def _of_object(
        self, node: dict[Any, Any], above: dict[str, Any], keys: tuple[str, ...], depth: int
    ) -> Iterator[Record]:
        written = dict(zip((self._name(key) for key in node), map(str, node), strict=True))
        fields = {self._name(key): value for key, value in node.items()}
        plain = {name: v for name, v in fields.items() if not isinstance(v, list | dict)}
        column = "label" if "label" in self._renamed.values() else outcome_key(fields)
        column = column or next((key for key in (*_VAGUE_KEYS, *DOUBTFUL_KEYS) if key in plain), "")
        value = fields.get(column)
        if isinstance(value, list | dict) and value:
            for key, row in _rows(fields, value):
                yield Record(self._file, column, row, above | plain, (*keys, *key))
            return
        inner = [
            record
            for name, child in fields.items()
            if name not in plain
            for record in self.of(child, above | plain, (*keys, written[name]), depth + 1)
        ]
        # Beside an episode's own outcome lie those of its steps. Beside a rate lie the episodes.
        is_own = is_label(value) and not isinstance(value, float)
        are_episodes = any(re.search("episode|trial|rollout|result", r.keys[-1]) for r in inner)
        if column in plain and (
            not inner or (is_own and not are_episodes and column not in _OF_ANY_LEVEL)
        ):
            yield Record(self._file, column, fields, above, keys)
        elif inner:
            yield from inner
        elif _maps_names_to_outcomes(node):
            for key, outcome in node.items():
                yield Record(self._file, "label", {"label": outcome}, above, (*keys, str(key)))

    def _field_of(self, key: object) -> str:
        name = task_key(re.sub("(?<=[a-z])(?=[A-Z])", "_", str(key)))
        return self._renamed.get(task_key(str(key)), name)


def _rows(
    fields: dict[str, Any], outcomes: Any
) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    """Of columns that lie side by side, as lists or as objects with the same keys."""
    columns = {
        name: cells
        for name, cells in fields.items()
        if type(cells) is type(outcomes) and len(cells) == len(outcomes)
    }
    if isinstance(outcomes, dict):
        for key in outcomes:
            yield (str(key),), {name: cells.get(key) for name, cells in columns.items()}
    else:
        for cells in zip(*columns.values(), strict=True):
            yield (), dict(zip(columns, cells, strict=True))


def _maps_names_to_outcomes(node: dict[Any, Any]) -> bool:
    are_names = all(re.search(r"\d|\.\w+$", str(key)) for key in node)
    return are_names and len(node) > 1 and 2 * sum(map(is_label, node.values())) > len(node)
