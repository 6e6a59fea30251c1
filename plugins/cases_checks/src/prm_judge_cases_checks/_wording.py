"""Names spelled in two ways, instructions that say nothing, and one task in many wordings."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from prm_judge.schema import EvalCase, Notice
from prm_judge.text import count, listed

_PLACEHOLDERS = {
    *("test", "testing", "run", "task", "todo", "tbd", "none", "null", "nan", "na", "n", "a"),
    *("default", "dummy", "demo", "episode", "eval", "unknown", "data", "dataset", "debug", "tmp"),
    *("example", "my", "new", "no", "instruction", "description", "placeholder", "trial", "here"),
}
_FEWEST_WORDINGS = 3
_ONE_WORD = re.compile(r"""["']?((?i:re|un)-)?([A-Z]?[a-z]+|[A-Z]+)[.!?]*["']?""")


def wording_warnings(cases: Sequence[EvalCase]) -> Iterator[Notice]:
    yield from _names_differing_in_case(cases)
    watched = [case for case in cases if case.videos and case.progress is None]
    empty = {text for text in {case.task for case in watched} if text and _is_no_sentence(text)}
    if affected := [case for case in watched if case.task in empty]:
        yield Notice(
            "odd_instruction",
            f"The judge is told {_quoted(sorted(empty))}, as in {affected[0].case_id}, which does "
            "not say what the robot should do. Give a sentence with --instruction TEXT or "
            "--task-instruction TASK=TEXT.",
            [case.key for case in affected],
        )
    if reworded := _reworded([case for case in watched if case.task_name == case.task]):
        wordings = list(dict.fromkeys(case.task for case in reworded))
        yield Notice(
            "reworded_task",
            f"{count(len(wordings), 'task')} of one or two rollouts are worded much alike: "
            f"{_quoted(wordings)}. Policies are compared only within a task, so if these are one, "
            "join them with --join-tasks NAME, or NAME=WORD for those that have the word.",
            [case.key for case in reworded],
        )


def _is_no_sentence(text: str) -> bool:
    return _is_identifier(text.strip()) or _words(text) <= _PLACEHOLDERS


def _is_identifier(text: str) -> bool:
    """Words run together by anything but spaces. Other scripts may write sentences so."""
    is_one_piece = re.fullmatch(r"[!-~]+", text)
    return bool(is_one_piece) and not _ONE_WORD.fullmatch(text)


def _reworded(cases: list[EvalCase]) -> list[EvalCase]:
    """The cases of small tasks that share half their words with most others, if most are such."""
    sizes = Counter((case.model, case.task) for case in cases)
    small = {task: _words(task) for (_, task), size in sizes.items() if size <= 2}
    uses = Counter(word for words in small.values() for word in words)
    common = {word for word, number in uses.items() if number > len(small) / 2}
    alike = {task for task, words in small.items() if 2 * len(words & common) > len(words)}
    found = [case for case in cases if case.task in alike]
    return found if len(alike) >= _FEWEST_WORDINGS and 2 * len(found) > len(cases) else []


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", text.casefold()))


def _quoted(texts: list[str]) -> str:
    return listed([f'"{text:.80}"' for text in texts])


def _names_differing_in_case(cases: Sequence[EvalCase]) -> Iterator[Notice]:
    for field in ("benchmark", "model", "task_name"):
        first: dict[str, str] = {}
        for name in dict.fromkeys(getattr(case, field) for case in cases):
            if (other := first.setdefault(name.casefold(), name)) != name:
                yield Notice(
                    "similar_names",
                    f'The {field} values "{other}" and "{name}" differ only in letter case, and '
                    "are counted apart. If they are one, spell them alike.",
                )
