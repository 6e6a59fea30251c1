"""`make demo`: from simulated videos and a few labels to a verdict. Run it from the clone."""

import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import rich
from rich.markdown import Markdown

import prm_judge
from prm_judge.results import Run

VIDEOS = ("examples/demo/steady", "examples/demo/clumsy", "--instruction", "stack the blocks")
STAGES = ("--stages", "reach,lift,carry,place")
LABELS = ("--labels", "examples/demo/some_labels.csv")
RUN, JUDGE = Path("eval/results/demo"), Path("eval/results/demo_judge")


def main() -> None:
    print(
        "Two scripted policies each tried 30 times to stack a block, in a simulator.\n"
        "A random half of the videos is labelled with its furthest stage, by the simulator."
    )
    step(1, "Fit a judge to the labels. The first time, this downloads an 88 MB image encoder.")
    prmjudge("fit", *VIDEOS, *STAGES, *LABELS, "--out", JUDGE)

    step(2, "Judge every video, and let the labels check the answer.")
    judge = ("--prm", "fitted", "--prm-path", JUDGE)
    prmjudge("run", *VIDEOS, *LABELS, "--random-labels", *judge, "--run-root", RUN)

    step(3, "Where they fail, and a table for the paper.")
    for table in ("stages", "credit"):
        rich.print(Markdown((RUN / "paper" / f"{table}.md").read_text()), "")
    run = prm_judge.open_run(RUN)
    show_a_failure(run)
    print(f"\nThe verdict: {run.verdicts[0].sentence}")

    command = shlex.join(
        [str(Path(sys.executable).with_name("prmjudge")), "serve", *VIDEOS, *STAGES]
    )
    print(f"\nNow label the same videos yourself, one key each:\n  {command}")


def step(number: int, text: str) -> None:
    print(f"\n== {number} of 3. {text}\n", flush=True)


def prmjudge(*arguments: str | Path) -> None:
    words = [str(argument) for argument in arguments]
    print(f"$ prmjudge {shlex.join(words)}", flush=True)
    if status := subprocess.call([sys.executable, "-m", "prm_judge", *words]):
        sys.exit(status)


def show_a_failure(run: Run) -> None:
    """One without a label, so that what is said of it is the judge's own work."""
    for rollout in reversed(run.results):
        outcome = rollout.outcome
        if (
            outcome.label is None
            and outcome.success is False
            and outcome.stage in outcome.stage_times
        ):
            moment = outcome.stage_times[outcome.stage]
            report = (RUN / "visualizations" / "report.html").resolve().as_uri()
            place = urlencode({"view": "explorer", "case": rollout.key, "t": moment})
            print(
                f"{rollout.case.model}'s trial {rollout.case.trial} has no label. The judge saw it "
                f"get no further than {outcome.stage}, at {moment:.1f} s. Watch from there:\n"
                f"  {report}#{place}"
            )
            return


if __name__ == "__main__":
    main()
