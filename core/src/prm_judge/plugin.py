"""What a plugin's hooks return: light descriptions that name a factory and an options class."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

import attrs
import numpy as np
import pluggy
from numpy.typing import NDArray

from prm_judge._base.errors import Question as Question
from prm_judge._base.errors import UnsureError as UnsureError
from prm_judge._base.errors import describe as describe
from prm_judge._base.errors import did_you_mean as did_you_mean
from prm_judge._base.libraries import library as library
from prm_judge._base.options import NoOptions
from prm_judge._base.options import option as option
from prm_judge._base.options import pairs as pairs
from prm_judge._codes import codes_option as codes_option
from prm_judge._codes import decode as decode
from prm_judge._codes import parse_codes as parse_codes
from prm_judge._headers import Columns as Columns
from prm_judge._headers import columns_option as columns_option
from prm_judge._tables import read_table as read_table
from prm_judge.frames import EncodedImages, StoredArray
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.records import Measures, Notes
from prm_judge.results import Metric, Notebook, Run, Verdict
from prm_judge.schema import Clip, EvalCase, Notice
from prm_judge.workers import WorkerPool

hookimpl = pluggy.HookimplMarker("prm_judge")
_Cases = list[EvalCase]


@attrs.frozen
class _Component:
    name: str
    options: type = attrs.field(default=NoOptions, kw_only=True)
    help: str = attrs.field(default="", kw_only=True)


@attrs.define
class LoadedCases:
    """A source's cases. Any `problems` stop a run; a dry run lists them beside its own."""

    cases: list[EvalCase]
    description: str = ""
    """What was recognised, printed for the user."""
    warnings: list[Notice] = attrs.Factory(list)
    problems: list[str] = attrs.Factory(list)
    has_generic_ids: bool = False
    """Its ids recur in other sources. Beside any, each case gains the source's name in its id and
    as the field `run`."""
    question: Question | None = None
    """It doesn't stop a run, which takes the first reading."""
    date: str | None = None
    """The field `date` of cases that have none, unless the source's name holds one."""


@attrs.frozen
class CaseLoader(_Component):
    accepts: Callable[[Path], bool]
    load: Callable[[Path, Any], LoadedCases]
    """Called with the source and the options."""
    settings: Callable[[Path], Mapping[str, Any]] = attrs.field(default=lambda _: {}, kw_only=True)
    """The flags that the source implies, such as `{"prm": "recorded"}`, unless they are given."""
    made_from: Callable[[Path], Iterable[Path]] = attrs.field(default=lambda _: (), kw_only=True)
    """The sources whose cases this one repeats. Beside all of them, it is passed over."""


@attrs.frozen
class CaseCheck(_Component):
    split: Callable[[_Cases, Any], _Cases] | None = attrs.field(default=None, kw_only=True)
    """Called with one source's cases and the options. Returns them, with any recording that holds
    several rollouts or cameras taken apart."""
    warn: Callable[[Sequence[EvalCase], Any], Iterable[Notice]] | None = attrs.field(
        default=None, kw_only=True
    )
    """Called with all of the sources' cases and the options. It reads no file."""
    screen: Callable[[_Cases, BasePRMAdapter, Path | None, Any], LoadedCases] | None = attrs.field(
        default=None, kw_only=True
    )
    """Called with the cases about to be judged, the judge without its model, the cache folder if
    there is one, and the options. Returns the cases to judge, and its warnings."""
    sample: Callable[[_Cases, BasePRMAdapter, dict[str, float]], _Cases] | None = attrs.field(
        default=None, kw_only=True
    )
    """Called with the cases, the judge, and the seconds between samples that the run keeps for each
    task, which it may add to. Returns the cases with their `frame_interval`."""


@attrs.frozen
class Container(_Component):
    """A kind of file that holds many episodes, whose frames a clip's `key` finds."""

    accepts: Callable[[Path], bool]
    open: Callable[[Path, str], StoredArray | EncodedImages]
    """Called with the file and the key. Raises `CaseError` if there are no such frames."""


@attrs.frozen
class Judge(_Component):
    factory: Callable[[Any], BasePRMAdapter]
    """Called with the options, in the main process and in each worker, so it loads no model."""
    in_process: bool = attrs.field(default=False, kw_only=True)
    """The judge is so cheap that a worker process would cost more than it does."""
    defaults: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True, hash=False)
    """For the analysis of its runs, such as `{"success_source": "judge"}`."""
    reads_instruction: bool = attrs.field(default=True, kw_only=True)
    """If not, rollouts need none."""


@attrs.frozen
class Learner(_Component):
    """Fits the judge of its own name while people label. That judge takes `prm_path`."""

    study: Callable[[Sequence[EvalCase], Any], Iterator[None]]
    """Called with the cases and the options. Does what it can without labels, and yields after
    each case."""
    fit: Callable[[Path, Path, Path | None, Any], str | None]
    """Called with the run folder, the folder for the judge, any judge to add to, and the options.
    Returns a few sentences on how good it is, or None if the labels are too few."""


@attrs.frozen
class Postprocessor(_Component):
    apply: Callable[[NDArray[np.float64], Any], NDArray[np.float64]]
    """Called with curves of one length, one to a row, and the options. Keeps the shape."""
    order: int = attrs.field(default=50, kw_only=True)
    """Outliers are replaced at 10 and curves are smoothed at 20."""


@attrs.frozen
class Calibrator(_Component):
    apply: Callable[[Run, Any], Run]
    """Called with the labelled curves, before the judge's calls are made. It returns them with
    a probability of success as the detail `outcomes.CALIBRATED`, wherever it can."""


class Stages:
    """A metric family at work. All families finish one of these stages before the next."""

    metrics: Sequence[Metric] = ()

    def check(self, cases: Sequence[EvalCase]) -> None:
        """Before any judging: raise `PrmJudgeError` if the options don't fit these cases."""

    def measure(self, run: Run) -> Measures:
        """The results have their curves and outcomes, and earlier families' metrics."""
        return Measures(
            {m.name: list(map(m.compute, run.scored)) for m in self.metrics if m.compute}
        )

    def estimate(self, run: Run) -> Run:
        """The run, with whatever this family adds to its rows and `outcomes`."""
        return run

    def decide(self, run: Run) -> Sequence[Verdict]:
        """`run.verdicts`, with whatever this family adds to them."""
        return run.verdicts

    def conclude(self, run: Run) -> Notes:
        """What the finished figures say."""
        return Notes()


@attrs.frozen
class MetricFamily(_Component):
    factory: Callable[[Any], Stages]
    order: int = attrs.field(default=50, kw_only=True)
    """Lower runs first."""
    always: bool = attrs.field(default=False, kw_only=True)
    """It only checks the run, so naming plugins neither selects it nor leaves it out."""


@attrs.frozen
class Decision:
    may_stop: bool
    survivors: Sequence[str]
    """The policies that are still worth running."""


@attrs.frozen
class StoppingRule(_Component):
    decide: Callable[[Run, Any], Decision]
    """Called with the rollouts so far, which have outcomes but maybe no metrics, and the options.
    `run.params["sequential"]` has the `policies` and `max_trials`."""
    rounds: Callable[[Sequence[EvalCase]], Sequence[Sequence[EvalCase]]]
    """Deals rollouts that exist into the rounds that `--until-decided` judges in turn."""


@attrs.frozen
class Reporter(_Component):
    write: Callable[[Run, Any], Iterable[Path | Notice]]
    """Called with the run and the options. Returns the files to point the user to, and any
    warnings."""
    files: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    """What it writes to `Run.files_dir`. A run won't start in a folder that already has one."""
    notebook: Notebook | None = attrs.field(default=None, kw_only=True)
    always: bool = attrs.field(default=False, kw_only=True)
    """It only keeps files true, so naming plugins neither selects it nor leaves it out."""


@attrs.frozen
class Summary(_Component):
    """What the command line prints of a kind of result, where the command has no `render`."""

    of: type
    lines: Callable[[Any], Iterable[str]]


@attrs.frozen
class Executor(_Component):
    factory: Callable[[Any], WorkerPool]


class Setup(Protocol):
    """How a server that was given sources reads them. Keywords are those of `prm_judge.run`."""

    @property
    def answers(self) -> Mapping[str, Any]:
        """The keywords that pages have added to the command's own."""

    @property
    def answered(self) -> Collection[str]:
        """Their names, and those of a question whose first reading was taken. Answering one with
        None asks it again."""

    @property
    def keywords(self) -> Mapping[str, Any]:
        """The command's own, with the answers."""

    @property
    def description(self) -> str:
        """What was recognised."""

    @property
    def question(self) -> Question | None:
        """One that has yet to be answered."""

    @property
    def has_run(self) -> bool:
        """False while the `question` must be answered first."""

    @property
    def is_confirmed(self) -> bool:
        """Whether the user has seen what was understood, and gone on."""

    def confirm(self) -> None: ...

    def save_judge(self) -> str:
        """Copy the run's own judge. Returns the command that uses the copy on other rollouts."""

    def read(self, keywords: Mapping[str, Any]) -> list[EvalCase]:
        """The sources' cases, with these keywords in place of those answers. Nothing is stored."""

    def answer(self, keywords: Mapping[str, Any]) -> None:
        """Keep these answers, and make the run again. Raises `PrmJudgeError`, and keeps none, if
        they can't be right."""


@attrs.frozen
class Job:
    """What the server does in the background."""

    state: Literal["working", "waiting", "done", "failed", "absent"]
    text: str
    """It names no policy and no path, so a blind page may show it."""
    detail: str = ""
    """A failure's cause, or more on the result. It may name anything."""


class Site(Protocol):
    """What the server offers to the pages of other plugins."""

    stylesheet: Path

    @property
    def setup(self) -> Setup | None:
        """None if the server was given only a run folder."""

    def playable(self, clip: Clip) -> tuple[Path, float]:
        """A file that browsers play, and the second in it at which the clip starts. It is the
        clip's own file wherever that will do."""

    def run(self, *, wait: bool = True) -> Run:
        """The run, with its latest labels and votes. Without `wait`, it may lack those, but is of
        the latest `edition`."""

    def edition(self) -> object:
        """It changes with the run's cases, settings and scores, and not with labels or votes."""

    def jobs(self) -> Mapping[str, Job]:
        """`files` keeps the run's files up to date, and `judge` fits one, if there is a `setup`."""

    def write_files(self) -> None:
        """Returns once the run's files are up to date. Raises `PrmJudgeError` if they can't be."""

    def check_playable(self, clip: Clip) -> None:
        """Raises `CaseError` if the clip can't be shown in a browser."""

    def anonymous_copy(self, clip: Clip) -> Path:
        """An MP4 of just the clip's frames, without its file's tags."""


@attrs.frozen
class Routes(_Component):
    build: Callable[[Site, Any], Sequence[Any]]
    """Called with the site and the options. Returns Starlette routes."""
    pages: Callable[[Any], Sequence[str]] = attrs.field(default=lambda _: (), kw_only=True)
    """Called with the options. Returns the paths that the report links to, such as `label`."""


_C = TypeVar("_C", bound=_Component)


class Context(Protocol):
    """What a command that `uses` other components is given."""

    @property
    def keywords(self) -> Mapping[str, Any]:
        """The flags given, but for the command's own: keywords for `prm_judge`'s functions."""

    def components(self, kind: type[_C]) -> list[tuple[_C, Any]]:
        """Each installed component of a kind, with its options."""


@attrs.frozen
class Command(_Component):
    run: Callable[..., Any]
    """Called with the options and, if it `uses` anything, a `Context`. `prm_judge.command`
    returns its result."""
    render: Callable[[Any, Any], str] | None = attrs.field(default=None, kw_only=True)
    """Turns the result and the options into what the command line prints."""
    status: Callable[[Any, Any], int] | None = attrs.field(default=None, kw_only=True)
    """Turns the result and the options into the exit status."""
    uses: tuple[type[_Component], ...] = attrs.field(default=(), kw_only=True)
    """The kinds of component whose flags it takes too, such as `CaseLoader`."""
    aliases: tuple[str, ...] = attrs.field(default=(), kw_only=True)
