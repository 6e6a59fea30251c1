"""Judge in the main process, behind the scheduler's interface."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from prm_judge._runner.predict import Prediction, Task, predictions, start_judge
from prm_judge._runner.selected_judge import SelectedJudge
from prm_judge.prm.base import WorkerContext


class InProcess:
    def __init__(self, judge: SelectedJudge, run_root: Path) -> None:
        self._adapter = judge.planner
        self._waiting: deque[Task] = deque()
        try:
            start_judge(self._adapter, WorkerContext(index=0, run_root=run_root))
        except Exception as error:
            raise judge.load_error(error) from error

    def warm_up(self) -> None:
        """The judge was loaded on construction."""

    def submit(self, tasks: Sequence[Task]) -> None:
        self._waiting.extend(tasks)

    def predictions(self, timeout: float | None) -> Iterator[tuple[Task, Prediction]]:
        """All of them: a judge in this process can't be left running."""
        for prediction in predictions(self._adapter, list(self._waiting)):
            yield self._waiting.popleft(), prediction

    def close(self, *, gently: bool) -> None:
        """The judge is closed by whoever built it."""
