"""Stage 1: the labels and the votes."""

import functools
import logging
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import attrs

from prm_judge import reviews
from prm_judge._base.errors import PrmJudgeError
from prm_judge._base.options import Settings, operational, option
from prm_judge._codes import codes_option
from prm_judge._headers import columns_option
from prm_judge._store.records import Record
from prm_judge._store.stored_run import StoredRun
from prm_judge.files import to_json, write_file
from prm_judge.outcomes import Outcome
from prm_judge.records import Notes
from prm_judge.results import CaseResult, Run
from prm_judge.reviews import IMPORTED, Label, Labels, OnProblem, Vote, read_labels, read_votes
from prm_judge.rubrics import STAGES, Rubric, Rubrics, read_rubrics, stages_option, write_rubrics
from prm_judge.schema import EvalCase
from prm_judge.text import count

T = TypeVar("T")
log = logging.getLogger("prm_judge")
_MOST_PROBLEMS = 5


@attrs.frozen(kw_only=True)
class LabelOptions:
    labels: tuple[Path, ...] = operational(
        (),
        "Tables of labels by case_id. They overrule the source's, and stay with the run.",
        metavar="FILE",
    )
    columns: tuple[str, ...] = columns_option()
    codes: tuple[str, ...] = codes_option()
    stages: tuple[str, ...] = stages_option()
    random_labels: bool = option(
        False,
        "Count the labels as a random sample: only those of --labels, if it is given. A label that "
        "says how it was drawn keeps that.",
    )


@attrs.frozen
class Given:
    """What a call says of labels."""

    files: tuple[Path, ...]
    columns: tuple[str, ...]
    codes: tuple[str, ...]
    drawn: Literal["random", "chosen"] | None
    """For these files' lines that don't say."""
    others_are_random: bool
    stages: Rubrics | None
    """They replace those of the run."""

    @classmethod
    def of(cls, options: LabelOptions, settings: Settings) -> "Given":
        """--random-labels speaks of the files given with it, or else of the labels there are now:
        never of a later file, which may be of picked rollouts."""
        files, is_random = options.labels, options.random_labels
        stages = Rubrics.parse(options.stages) if options.stages else None
        if files and settings.is_set("random_labels"):
            was_random = bool(settings.stored.get("random_labels"))
            drawn: Any = "random" if is_random else "chosen"
            return cls(files, options.columns, options.codes, drawn, was_random, stages)
        return cls(
            files,
            options.columns,
            options.codes,
            "chosen" if is_random else None,
            is_random,
            stages,
        )

    def rubrics(self, root: Path | None) -> Rubrics:
        if self.stages is not None:
            return self.stages
        return read_rubrics(root) if root else Rubrics()

    def check(self, cases: list[EvalCase], root: Path | None, *, is_partial: bool) -> None:
        """Raises `PrmJudgeError` if a file has no label for these cases, or if a label contradicts
        the rubric."""
        rubrics = self.rubrics(root)
        reviews.check_rubrics(root, cases, rubrics, self.codes)
        for path in self.files:
            labels, _ = reviews.read_given_labels(
                path, cases, None, self.columns, rubrics, is_partial=is_partial, codes=self.codes
            )
            successes = sum(label.success is True for label in labels.latest.values())
            said = (
                f"labels for {len(labels.latest):,} of {count(len(cases), 'rollout')}, with "
                f"{count(successes, 'success', 'successes')}. {labels.description}"
            )
            log.info("%s: %s", path, said.strip())

    def with_learnt(
        self, known: Mapping[str, Rubric], cases: Sequence[EvalCase], root: Path | None
    ) -> "Given":
        """`known` has the judge's rubric for each task. A run that was never given one takes
        them. Raises `PrmJudgeError` if the run's own has other stages."""
        if not (learnt := Rubrics.learnt(known, cases)):
            return self
        if self.stages is None and not (root and (root / STAGES).exists()):
            return attrs.evolve(self, stages=learnt)
        rubrics = self.rubrics(root)
        for task in sorted({case.task_name for case in cases} or known):
            rubric = learnt.of_task(task)
            if rubric and (own := rubrics.of_task(task)) and not own.has_stages(rubric.stages):
                raise PrmJudgeError(
                    f"The judge knows the stages {rubric} of {task}, but the run's are {own}. Give "
                    f"--stages {shlex.quote(str(rubric))}, or fit the judge to the run's."
                )
        return self

    def settled(self, root: Path) -> "Given":
        """With the run's own rubrics, so that no later step reads them again."""
        return attrs.evolve(self, stages=self.rubrics(root))

    def keep_rubrics(self, root: Path) -> None:
        if self.stages is not None:
            write_rubrics(root, self.stages)


def with_reviews(run: Run, stored: StoredRun, given: Given) -> Run:
    """The run with a result for each case that has a record, and with its votes."""
    records = [(case, record) for case in stored.cases if (record := stored.records.get(case.key))]
    digests = {case.key: record.video_digest for case, record in records}
    given = given.settled(stored.root)
    files, notes = label_files(stored, given, digests)
    rubrics = given.rubrics(stored.root)
    has_judge = stored.params.get("prm") != "none"
    results = [
        _result(case, record, files.values(), given, rubrics, has_judge) for case, record in records
    ]
    votes: list[Vote] = []
    for path in reviews.vote_files(run.root):
        read_all = functools.partial(_all_votes, path, given.columns)
        cast_votes, problems = _read(path, "votes_unreadable", read_all)
        votes += cast_votes or ()
        notes += problems
    return attrs.evolve(
        notes.added_to(run),
        results=tuple(result for result in results if result.label != "unfair"),
        unfair=tuple(result for result in results if result.label == "unfair"),
        label_files=files,
        rubrics=rubrics,
        votes=tuple(_linked(vote, digests) for vote in votes),
    )


def label_files(
    stored: StoredRun, given: Given, digests: dict[str, str | None]
) -> tuple[dict[Path, Labels], Notes]:
    given = given.settled(stored.root)
    imported, notes = _imported(stored, given, digests)
    has_any = imported.latest or imported.outdated or imported.group_reasons
    files = {stored.root / IMPORTED: imported} if has_any else {}
    for path in reviews.label_files(stored.root):
        files[path], problems = _labels_in(path, stored, given, digests)
        notes += problems
    return files, notes


def import_labels(stored: StoredRun, given: Given) -> None:
    """Keep the labels of `--labels` in the run folder. A file given again replaces only its own."""
    given.keep_rubrics(stored.root)
    if not given.files:
        return
    digests = {key: record.video_digest for key, record in stored.records.items()}
    names = {case.key: reviews._identity(case) for case in stored.cases}
    labels = _imported(stored, given.settled(stored.root), {})[0]
    lines = [reviews._line(fields, one, one.video_digest) for fields, one in labels.unmatched]
    for key, own in labels.history.items():
        lines += [reviews._line(names[key], x, x.video_digest or digests.get(key)) for x in own]
    lines += [
        names[key] | {"group_reason": reason, "video_digest": digests.get(key)}
        for key, reason in labels.group_reasons.items()
    ]
    write_file(stored.root / IMPORTED, b"".join(to_json(line) + b"\n" for line in lines))


def _imported(
    stored: StoredRun, given: Given, digests: dict[str, str | None]
) -> tuple[Labels, Notes]:
    """Those of every file that was ever given as `--labels`, the last given last."""
    paths = {str(path.resolve()): path for path in given.files}
    found, notes = Labels(), Notes()
    if (kept := stored.root / IMPORTED).exists():
        # Its lines were checked when they were given; some wait for cases that may yet come.
        rubrics = given.rubrics(stored.root)
        found = read_labels(
            kept, stored.cases, digests, lambda _: None, without=paths, rubrics=rubrics
        )

    def marked(label: Label, file: str) -> Label:
        reviewer = label.reviewer or str(Path(*Path(file).parts[-2:]))
        return attrs.evolve(label, file=file, reviewer=reviewer, drawn=label.drawn or given.drawn)

    for name, path in paths.items():
        file, problems = _labels_in(path, stored, given, digests)
        notes += problems
        for key, own in file.history.items():
            for label in own:
                found.add(key, marked(label, name))
        for key, reason in file.group_reasons.items():
            found.add_group_reason(key, reason)
        found.outdated |= file.outdated
        found.unmatched += [(fields, marked(label, name)) for fields, label in file.unmatched]
    return found, notes


def _labels_in(
    path: Path, stored: StoredRun, given: Given, digests: dict[str, str | None]
) -> tuple[Labels, Notes]:
    read = functools.partial(
        read_labels,
        path,
        stored.cases,
        digests,
        columns=given.columns,
        codes=given.codes,
        is_partial=stored.is_partial,
        rubrics=given.rubrics(stored.root),
    )
    labels, problems = _read(path, "labels_skipped", read)
    return labels or Labels(), problems


def _read(path: Path, code: str, read: Callable[[OnProblem], T]) -> tuple[T | None, Notes]:
    """A damaged file of reviews never costs the report."""
    if not path.exists():
        return None, Notes()
    problems: list[str] = []
    try:
        content = read(problems.append)
    except PrmJudgeError as error:
        return None, Notes.warning(code, f"No line of {path.name} counts. {error}")
    if not problems:
        return content, Notes()
    opening = f"{count(len(problems), 'line')} of {path.name} can't be used; the others count."
    return content, Notes.warning(code, " ".join([opening, *problems[:_MOST_PROBLEMS]]))


def _result(
    case: EvalCase,
    record: Record,
    files: Collection[Labels],
    given: Given,
    rubrics: Rubrics,
    has_judge: bool,
) -> CaseResult:
    key, details = case.key, dict[str, Any]()
    if label := reviews.resolve_label(case, files, random=given.others_are_random, rubrics=rubrics):
        details["label_source"] = label.source
        if any(key in file.latest for file in files):
            details["review"] = {"label": label.outcome, "drawn": label.drawn}
            details["review"] |= {k: v for k in ("reason", "settles") if (v := getattr(label, k))}
    return CaseResult(
        case=case,
        key=key,
        folder=record.folder,
        trace=record.trace,
        error=record.error,
        has_judge=has_judge,
        video_digest=record.video_digest,
        outcome=Outcome(label, rubric=rubrics.of(case)),
        details=details,
    )


def _linked(vote: Vote, digests: dict[str, str | None]) -> Vote:
    """A vote on a replaced video still ranks the policies, but says nothing of the new rollout."""
    for key, seen in ((vote.key_a, vote.video_digest_a), (vote.key_b, vote.video_digest_b)):
        if not reviews.is_same_video(seen, digests.get(key)):
            return vote._replace(key_a="", key_b="")
    return vote


def _all_votes(path: Path, columns: tuple[str, ...], on_problem: OnProblem) -> list[Vote]:
    return list(read_votes(path, on_problem, columns))
