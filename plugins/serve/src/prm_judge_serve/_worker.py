"""The background jobs, each in a process of its own, so that no key press waits for them.

The first line of input is the job's arguments. Each line of output is a state of the job. The
process ends with its input, and so with the server, however that ends.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import prm_judge
from prm_judge.plugin import Learner, describe
from prm_judge.results import OWN_JUDGE
from prm_judge.sessions import BusyError, Record, Session
from prm_judge.text import count
from prm_judge_serve import _versions

Say = Callable[..., None]
_NICENESS = {"files": 5, "judge": 19}
_IDLE_SECONDS = 0.3
_TOO_FEW = "A judge is fitted once a task has two successes and two failures."


def main() -> None:
    output = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a plugin may print
    arguments = json.loads(sys.stdin.readline())
    job = arguments.pop("job")
    os.nice(_NICENESS[job])
    threading.Thread(target=_end_with_input, daemon=True).start()

    def say(state: str, text: str = "", **more: Any) -> None:
        print(json.dumps({"state": state, "text": text, **more}), file=output, flush=True)

    try:
        if job == "files":
            prm_judge.command("report", **arguments["keywords"])
            say("done")
        else:
            _Learning(say, **arguments).go_on()
    except BusyError as error:
        say("busy", detail=str(error))
    except Exception as error:
        say("failed", detail=describe(error))


def _end_with_input() -> None:
    # Not through sys.stdin, whose lock a daemon thread must not hold as Python ends.
    while os.read(0, 1):
        pass
    os._exit(0)


class _Learning:
    def __init__(
        self, say: Say, keywords: dict[str, Any], learner: str, options: Any, earlier: str | None
    ) -> None:
        self._say, self._keywords = say, keywords
        self._root, self._earlier = Path(keywords["run_root"]), Path(earlier) if earlier else None
        self._session = Session.of(keywords | {"prm": "none"})
        self._learner = self._session.component(Learner, learner)
        self._options = self._learner.options(**options)

    def go_on(self) -> None:
        folder, summary, fitted_on = self._root / OWN_JUDGE, None, None
        waiting, cause = _TOO_FEW, ""
        if self._earlier and not any(folder.glob("*")):
            records = self._judge(self._earlier)
            if any(record.trace for record in records):
                summary = f"It is the judge that you gave. {_unjudged(records)}"
            else:
                waiting = f"The judge that you gave fits none of these rollouts. {_TOO_FEW}"
                cause = _unjudged(records)
        cases = self._session.cases()
        studies = enumerate(self._learner.study(cases, self._options), 1)
        while True:
            if (reviews := _versions.of_reviews(self._root)) != fitted_on:
                fitted_on = reviews
                if summary:
                    self._say("working", "Fitting the judge to the new labels.")
                if said := self._learner.fit(self._root, folder, self._earlier, self._options):
                    summary = f"{said} {_unjudged(self._judge(folder))}".strip()
            elif not summary and (studied := next(studies, None)):
                self._say("working", f"Reading the videos: {studied[0]:,} of {len(cases):,}.")
            else:
                state = ("done", "The judge is up to date.") if summary else ("waiting", waiting)
                self._say(*state, detail=summary or cause, reviews=reviews)
                while _versions.of_reviews(self._root) == reviews:
                    time.sleep(_IDLE_SECONDS)

    def _judge(self, folder: Path) -> list[Record]:
        """The run changes only once every rollout is judged."""
        keywords = self._keywords | {"prm": self._learner.name, "prm_path": folder}

        def on_progress(done: int, total: int) -> None:
            self._say("working", f"The judge is watching the rollouts: {done:,} of {total:,}.")

        records = Session.of(keywords).judge_aside(on_progress)
        self._say("writing")
        Session.of(keywords).run_as_known(records, replacing=self._earlier)
        self._say("written")
        return records


def _unjudged(records: Sequence[Record]) -> str:
    if not (errors := [record.error for record in records if record.error]):
        return ""
    return f"It says nothing of {count(len(errors), 'rollout')}. The first cause: {errors[0]}"


if __name__ == "__main__":
    main()
