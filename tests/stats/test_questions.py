"""Which checkpoint, which condition, may I merge, and how many trials."""

import itertools
import json
from xml.etree import ElementTree

import numpy as np
import pytest

import prm_judge
from benchmarks import questions
from prm_judge_metrics_stats._methods.betting import Stream, log_wealth
from prm_judge_metrics_stats._methods.race import Entry, race
from tests.stats.runs import case, judged, policy, table, warning
from tests.support import prmjudge, read_json

WEAK = {"act": "dim", "pi0": "clutter", "octo": "tilted"}


def lighting_cases():
    """Each policy succeeds 8 times in 10, but 45 points less under its own weakness."""
    rng = np.random.default_rng(0)
    return [
        case(model, f"{light}-{trial}", 1 if won else 0.02, trial=trial, lighting=light, label=won)
        for model, light in itertools.product(WEAK, ("clutter", "nominal", "dim", "tilted"))
        for trial, luck in enumerate(rng.permutation(60))
        for won in [bool(luck < (21 if WEAK[model] == light else 48))]
    ]


def training_cases(name=lambda seed, step: "act"):
    rates = dict(zip(range(1000, 9000, 1000), (5, 10, 30, 55, 78, 82, 80, 45), strict=True))
    return [
        case(
            name(seed, step),
            f"{seed}-{step}-{i}",
            1 if i < rate + shift else 0.3,
            step=str(step),
            seed=seed,
        )
        for step, rate in reversed(rates.items())
        for seed, shift in enumerate((-3, 0, 3))
        for i in range(100)
    ]


@pytest.mark.slow
def test_each_policys_weakness_is_found(tmp_path):
    run = judged(tmp_path, [*lighting_cases(), case("act", "odd", 1)], by="Lighting")
    rows = [
        row
        for row in read_json(run.root / "run_summary.json")["conditions"]
        if row["metric"] == "SR"
    ]
    assert len(rows) == 9 and {row["source"] for row in rows} == {"labels"}
    assert {row["model"]: row["value"] for row in rows if row["resolved"]} == WEAK
    assert all(row["ci_low"] < row["difference"] < row["ci_high"] for row in rows)
    assert [row["difference"] for row in rows if row["resolved"]] == pytest.approx([-0.45] * 3)
    assert {row["grows"] for row in table(run, "conditions").rows if row["marked"]} == {
        "never started"
    }
    robust = [row for row in run.summary["robustness"] if row["more_robust"]]
    assert robust and all(WEAK[row["more_robust"]] != row["value"] for row in robust)
    assert warning(run, "field_missing").cases == (run.results[-1].key,)

    shown = prmjudge("report", "--run-root", run.root).stdout
    assert "dim costs act 45 points" in shown and "35%  (-45)*" in shown
    assert "dim costs act" in (run.root / "report.md").read_text()
    assert "35% (-45*)" in (run.report_dir / "conditions.svg").read_text()
    assert (run.report_dir / "conditions.pdf").read_bytes().startswith(b"%PDF")


def test_a_difference_of_drops_is_padded_on_twice_the_range(tmp_path):
    cases = [
        case(
            model,
            f"{light}{trial}",
            0.3 if (model, light) == ("b", "dim") else 1,
            trial=trial,
            light=light,
        )
        for model, light, trial in itertools.product("ab", ("nominal", "dim"), range(10))
    ]
    [row] = judged(tmp_path / "1", cases, by="light").summary["robustness"]
    centre, error = 10 / 12, np.sqrt(10 * (1 / 6) ** 2 + (2 + 5 / 6) ** 2 + (2 - 5 / 6) ** 2) / 12
    assert (row["difference"], row["ci_low"]) == pytest.approx((1, centre - 2.262157 * error))
    unpaired = judged(tmp_path / "2", [c | {"trial": None} for c in cases], by="light")
    assert unpaired.summary["robustness"][0]["more_robust"] == "a"


def test_tasks_can_be_the_conditions(tmp_path):
    run = judged(
        tmp_path, policy("a", [1] * 20, "easy") + policy("a", [0.3] * 9, "hard"), by="task"
    )
    assert (run.summary["conditions"][0]["value"], run.summary["conditions"][0]["difference"]) == (
        "hard",
        -1,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [lambda seed, step: "act", lambda seed, step: f"act_s{seed}_{step}"]
)
def test_the_best_checkpoint_and_those_level_with_it(tmp_path, name):
    run = judged(
        tmp_path, training_cases(name), over="step", replicate="seed", compare_metrics="SR"
    )
    rows = run.summary["trends"]
    assert [(row["model"], row["value"]) for row in rows] == [
        ("act", 1000 * n) for n in range(1, 9)
    ]
    assert [row["value"] for row in rows if row["among_best"]] == [5000, 6000, 7000]
    [best] = run.summary["best_checkpoints"]
    assert (best["value"], best["mean"]) == (6000, 0.82) and best["ci_low"] < rows[5]["ci_low"]
    assert table(run, "trends").description.startswith("Unchecked: act is best at step 6000: 82%")


def test_a_band_includes_the_spread_between_seeds(tmp_path):
    cases = [
        case("a", f"{s}-{i}", 1 if i < rate else 0.3, step=1, seed=s)
        for s, rate in enumerate((63, 90, 93))
        for i in range(100)
    ]
    row = judged(tmp_path, cases, over="step", replicate="seed").summary["trends"][0]
    assert (row["mean"], row["ci_low"], row["ci_high"]) == pytest.approx((0.82, 0.41, 1), abs=0.005)


def gated(tmp_path, new, old=80, size=200, **options):
    def side(model, rate):
        return [
            c
            for task in ("stack", "<pour|>")
            for c in policy(
                model,
                (np.arange(size) < (80 if task == "stack" else rate) * size / 100) * 0.7 + 0.3,
                task,
                trials=True,
            )
        ]

    return judged(tmp_path, side("new", new) + side("release", old), **options).root


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rate", "status", "tag"), [(78, 0, None), (20, 3, "failure"), (60, 4, "failure")]
)
def test_the_gate_has_three_outcomes(tmp_path, rate, status, tag):
    root = gated(tmp_path, rate)
    done = prmjudge(
        "gate",
        "--run-root",
        root,
        "--new",
        "new",
        "--against",
        "release",
        "--trust-judge",
        status=status,
    )
    assert "unchecked" in done.stdout and ("<pour|>" in done.stdout) == bool(status)
    [test] = ElementTree.parse(root / "gate.xml").getroot()
    assert [child.tag for child in test] == [tag] * bool(tag) + ["system-out"]
    assert "| &lt;pour\\|&gt; | " in (root / "gate.md").read_text()


@pytest.mark.slow
def test_the_gate_against_a_stored_run(tmp_path):
    new, old = gated(tmp_path / "1", 20), gated(tmp_path / "2", 80)
    for against in (old, f"release={old}"):
        found = prm_judge.command(
            "gate", run_root=new, new="new", against=against, trust_judge=True
        )
        assert (found["outcome"], found["fell"]) == ("fail", ["<pour|>"])
        assert found["difference"] == pytest.approx(-0.3)
    other = gated(tmp_path / "3", 80, smoothing="none")
    for against, cause in (
        (other, r"judged differently \(smoothing"),
        ("relase", "Did you mean release"),
    ):
        with pytest.raises(prm_judge.PrmJudgeError, match=cause):
            prm_judge.command("gate", run_root=new, new="new", against=against)


def test_leaving_out_a_task_never_passes_the_gate(tmp_path):
    cases = policy("new", [1] * 99) + policy("old", [1] * 99) + policy("old", [1], "pour")
    found = prm_judge.command(
        "gate", run_root=judged(tmp_path, cases).root, new="new", against="old", trust_judge=True
    )
    assert (found["outcome"], found["not_run"]) == ("undecided", ["pour"])


@pytest.mark.slow
def test_a_plan_needs_fewer_trials_for_a_wider_gap():
    narrow, wide = (
        json.loads(prmjudge("plan", "--gap", gap, "--json").stdout) for gap in (0.1, 0.3)
    )
    assert 380 < narrow["trials"] < 410 and wide["trials"] < 50
    assert narrow["labels"] < narrow["trials"] < narrow["trials_with_judge"]
    assert "saves no labels" in prm_judge.command("plan", auroc=0.7)["lines"][2]
    assert "add up to over 1" in prmjudge("plan", "--gap", 0.5, "--rate", 0.8, status=2).stderr


def test_the_betting_examples():
    assert np.exp(log_wealth(np.ones(8), 0)[6:]) == pytest.approx([24.148, 42.046], abs=1e-3)
    mixed = np.array([1.0, 1, 0, -1, 1])
    assert np.exp([log_wealth(side, 0)[-1] for side in (mixed, -mixed)]) == pytest.approx(
        [1.3199, 0.3919], abs=1e-4
    )
    assert Stream(np.zeros(99), np.zeros(99)).is_within(0.1).argmax() + 1 == 55
    assert Stream(np.ones(7), np.ones(7)).ends()[0] < 0 < Stream(np.ones(8), np.ones(8)).ends()[0]


@pytest.mark.parametrize("seed", range(60))
def test_more_trials_of_the_same_policies_keep_a_decision(seed):
    rng = np.random.default_rng(seed)
    rates = dict(zip("abc", rng.choice([0.05, 0.5, 0.95], 3), strict=True))
    entries = [
        Entry(m, task, t, float(rng.random() < rates[m]))
        for t in range(25)
        for task in "xy"
        for m in rates
    ]
    entries = [entries[i] for i in np.argsort(np.arange(150) + 8 * rng.random(150))]
    early, late = (race(entries[:n], list(rates), 0.4) for n in (rng.integers(20, 150), 150))
    assert early.beaten_by.items() <= late.beaten_by.items()
    assert all(early.trials[model] <= late.trials[model] for model in rates)
    if early.state != "continue":
        assert (early.state, early.trials) == (late.state, late.trials)


@pytest.mark.parametrize("simulate", [questions.gates, questions.checkpoints, questions.plans])
def test_the_targets_are_met(simulate):
    rows = list(simulate(np.random.default_rng(0), questions.RUNS))
    assert rows and [row for row in rows if not row.is_met] == []


def test_continuous_looking_makes_few_false_leads():
    rng = np.random.default_rng(0)
    assert (
        np.mean([questions.has_ever_led(questions.raced(rng, [0.5, 0.5], 200)) for _ in range(300)])
        <= 0.05
    )
