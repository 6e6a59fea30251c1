"""Seeded simulations of stopping early, the gate and checkpoints, each against its target.

python -m benchmarks.questions [METAWORLD_CURVES]
"""

from __future__ import annotations

import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import prm_judge
from benchmarks._measure import measure, measure_python
from benchmarks._targets import Row, at_least, at_most, report
from benchmarks.coverage import METAWORLD, compared, covers, design, leads, sample
from prm_judge_metrics_stats._methods.betting import Stream
from prm_judge_metrics_stats._methods.means import mean
from prm_judge_metrics_stats._methods.race import Entry, race

RUNS = 2000
QUIET = "no:report_html,no:report_tables"


def raced(rng, rates, rounds, margin=0.0):
    """Through the rule that `watch` uses, with a look after every round."""
    outcomes = (rng.random((rounds, len(rates))) < rates).tolist()
    names = [str(number) for number in range(len(rates))]
    entries = [
        Entry(name, "task", trial, outcome)
        for trial, row in enumerate(outcomes)
        for name, outcome in zip(names, row, strict=True)
    ]
    return race(entries, names, margin, rounds)


def has_ever_led(found):
    """`watch` stops at the first lead, and never sees the later trials that might undo it."""

    def has_beaten(one, other):
        return found.between(one, other).evidence_above(0)[-1] >= np.log(found.enough)

    return any(all(has_beaten(a, b) for b in found.trials if b != a) for a in found.trials)


def stopping(rng, runs):
    for policies in (2, 3):
        false = [has_ever_led(raced(rng, [0.5] * policies, 200)) for _ in range(runs)]
        name = f"False leads among {policies} equal policies, 200 looks"
        yield at_most(name, np.mean(false), 0.05, slack=0)
    for rate, target, slack in ((0.8, 45, 0), (0.7, 95, None)):
        pairs = np.median([raced(rng, [rate, 0.5], 200).pairs for _ in range(runs)])
        yield at_most(f"Median pairs to a lead, {rate} against 0.5", pairs, target, slack)
    for margin, rounds, target in ((0.2, 300, 159), (0.1, 1000, 675)):
        pairs = np.median([raced(rng, [0.5, 0.5], rounds, margin).pairs for _ in range(runs // 2)])
        yield at_most(f"Median pairs to no difference above {margin}", pairs, target)


def dropping(rng, runs):
    races = [raced(rng, [0.8, 0.6, 0.5, 0.4, 0.3], 400) for _ in range(runs // 2)]
    used, kept = np.mean([(sum(found.trials.values()), 5 * found.pairs) for found in races], axis=0)
    yield at_most("Five policies: mean rollouts", used, 343)
    yield at_least("  saved against dropping none", 1 - used / kept, 0.4, slack=0)
    yield at_most("  the best is dropped", np.mean(["0" in r.beaten_by for r in races]), 0.05)


def gates(rng, runs):
    for rate, passes, fails in ((0.8, 0.84, 0), (0.7, 0.01, 0.02), (0.5, 0, 1)):
        outcomes = []
        for _ in range(runs):
            change = (rng.random(500) < rate) * 1.0 - (rng.random(500) < 0.8)
            stream = Stream(change, change)
            outcomes.append((stream.is_above(-0.1), (-stream).is_above(0.1)))
        for name, found, target in zip(
            ("passes", "fails"), np.mean(outcomes, 0), (passes, fails), strict=True
        ):
            check = at_least if target > 0.5 else at_most
            yield check(f"Gate on 500 watched pairs, {rate} against 0.8: {name}", found, target)


def checkpoints(rng, runs):
    layout = design(50, repeats=3, seeds=True)
    for rate, spread in ((0.5, 0.15), (0.8, 0.08)):
        outcomes = rng.random((150, runs)) < rng.normal(rate, spread, (3, runs))[layout.seed]
        found = mean(sample(outcomes, layout), equal_tasks=False)
        yield at_least(f"Coverage over three seeds near {rate}", covers(found, rate), 0.93, slack=0)
    successes = rng.binomial(50, 0.6, (10, runs)).max(axis=0)
    found = mean(sample(np.arange(50)[:, None] < successes), equal_tasks=False).stricter(10)
    yield at_least("Coverage of the best of ten equal checkpoints", covers(found, 0.6), 0.98)


def plans(rng, runs):
    for gap in (0.1, 0.3):
        trials = prm_judge.command("plan", gap=gap)["trials"]
        sides = (sample(rng.random((trials, runs)) < 0.5 + sign * gap / 2) for sign in (1, -1))
        yield at_least(f"Power at the planned {trials} trials", leads(compared(*sides)), 0.8)


def growth():
    """CPU time of an analysis, for 3 policies of 60 rollouts at each value."""
    rng = np.random.default_rng(0)
    for flag in ("by", "over"):
        costs = []
        for values in (10, 100):
            with tempfile.TemporaryDirectory() as folder:
                lines = (
                    {"case_id": f"{step}-{seed}-{trial}", "task": "t", "model": model}
                    | {"step": step, "seed": seed, "trial": trial}
                    | {"progress": [float(rng.random() < 0.6)] * 8}
                    for step, seed, trial, model in itertools.product(
                        range(values), range(3), range(20), "abc"
                    )
                )
                manifest = Path(folder, "cases.jsonl")
                manifest.write_text("\n".join(map(json.dumps, lines)))
                root = prm_judge.run(
                    manifest, prm="recorded", run_root=f"{folder}/run", plugins=QUIET
                ).root
                options = {flag: "step", "replicate": "seed"}
                costs.append(
                    min(
                        measure(lambda r=root, o=options: prm_judge.open_run(r, **o)).cpu
                        for _ in range(3)
                    )
                )
        yield at_most(
            f"Ten times the values of --{flag}: times the CPU", costs[1] / costs[0], 12, slack=0
        )


def many_policies(policies=40):
    """The whole command's CPU time, on 100 trials each, against that of a plain run."""
    rng = np.random.default_rng(0)
    for spread, name in ((0.3, "unequal"), (0, "equal")):
        rates = 0.5 + np.linspace(-spread, spread, policies)
        lines = [
            {"case_id": trial, "trial": trial, "task": "t", "model": f"p{number}", "label": won}
            | {"progress": [float(won)] * 8}
            for trial in range(100)
            for number, won in enumerate((rng.random(policies) < rates).tolist())
        ]
        with tempfile.TemporaryDirectory() as folder:
            (manifest := Path(folder, "cases.jsonl")).write_text("\n".join(map(json.dumps, lines)))
            run = ["-m", "prm_judge", "run", manifest, "--prm", "recorded", "--output-root", folder]
            plain, early = (measure_python(*run, *more).cpu for more in ([], ["--until-decided"]))
        name = f"--until-decided on {policies} {name} policies: times a plain run"
        yield at_most(name, early / plain, 3, slack=0)


def waiting(earlier=200):
    """With no judge, so the whole wait is `watch`'s own."""
    video = Path(__file__).parents[1] / "tests/data/awkward_videos/plain.mp4"
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--prm", "none", "--instruction", "lift it", "--run-root", f"{folder}/run"]
        for number in range(earlier):
            Path(folder, f"{number}.mp4").write_bytes(video.read_bytes() + b"\0" * 8 * number)
        command = [sys.executable, "-m", "prm_judge", "watch", folder, *flags]
        waits = []
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as watch:
            next(line for line in watch.stdout if b"Next:" in line)
            for number in range(earlier, earlier + 5):
                shutil.copyfile(video, f"{folder}/{number}.mp4")
                written = time.monotonic()
                next(line for line in watch.stdout if b"Next:" in line)
                waits.append(time.monotonic() - written)
            watch.kill()
    yield at_most(f"Longest wait after {earlier} rollouts, in seconds", max(waits), 2, slack=0)


def metaworld(curves):
    with tempfile.TemporaryDirectory() as folder:
        options = {"prm": "recorded", "success_threshold": 0.95, "plugins": QUIET}
        run = prm_judge.run(curves, run_root=folder, until_decided=True, **options)
    is_named = run.summary["sequential"]["leader"] == "steady"
    yield Row("Meta-World: rollouts until the labels name steady", len(run.results), 300, is_named)


SIMULATIONS = (stopping, dropping, gates, checkpoints, plans)

if __name__ == "__main__":
    rows = (row for simulate in SIMULATIONS for row in simulate(np.random.default_rng(0), RUNS))
    curves = Path(sys.argv[1]) if sys.argv[1:] else METAWORLD
    sys.exit(
        report(
            itertools.chain(
                rows,
                growth(),
                many_policies(),
                waiting(),
                metaworld(curves) if curves.exists() else (),
            )
        )
    )
