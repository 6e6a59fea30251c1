"""Credit and time decide as success does."""

import numpy as np
import pytest

import prm_judge
from tests.stats.runs import QUIET, comparison, table
from tests.support import outside_data, read_jsonl

STAGES = ("none", "reach", "lift", "carry", "place")
RUBRIC = ",".join(STAGES[1:])


def staged(model, places, task="cup", **fields):
    return [
        {"case_id": f"{task}{n}{''.join(map(str, fields.values()))}", "model": model, "task": task}
        | {"trial": n, "stage": STAGES[place], **fields}
        for n, place in enumerate(places)
    ]


def timed(model, seconds, task="cup", **fields):
    """None is a failure."""
    rows = staged(model, [0 if s is None else 4 for s in seconds], task, **fields)
    return [row | {"time_to_success": s} for row, s in zip(rows, seconds, strict=True)]


@pytest.fixture
def ran(tmp_path):
    def run(rows, **options):
        options = {"stages": RUBRIC, "output_root": tmp_path, "plugins": QUIET} | options
        found = prm_judge.run(rows, **options)
        assert not [warning for warning in found.warnings if warning.code == "plugin_failed"]
        return found

    return run


def figure(run, model, measure, task=None):
    return run.figure_of({"benchmark": "manifest", "model": model, "task": task}, measure)


def test_credit_parts_policies_that_succeed_alike(ran):
    rows = staged("a", [4, 3] * 10) + staged("b", [4, 0] * 10)
    run = ran(rows)
    assert (run.verdicts[0].measure, run.verdicts[0].leader) == ("credit", "a")
    assert comparison(run, "credit")["difference"] == 0.375
    assert [row["letters"]["credit"] for row in run.leaderboard] == ["a", "b"]
    assert (comparison(run, "SR")["difference"], comparison(run, "SR")["leader"]) == (0, None)
    assert [figure(run, "b", f"reached:{s}").successes for s in STAGES[1:]] == [10] * 4
    stopping = [r for r in table(run, "stages").rows if r["model"] == "a" and r["cases"]]
    assert [(r["stage"], r["share"], r["stopped"]) for r in stopping] == [
        ("carry", 1, 10),
        ("place", 0.5, 10),
    ]
    assert ran(rows, measure="success").verdicts[0].leader is None
    assert prm_judge.gate(run.root, new="b", against="a")["outcome"] == "fail"
    assert prm_judge.gate(run.root, new="b", against="a", measure="success")["difference"] == 0
    assert "furthest stage (reach 0.25, lift 0.5" in run.summary["methods"]
    assert "smoothed" not in run.summary["methods"] and len(run.summary["references"]) == 2


def test_tasks_with_rubrics_of_their_own_each_have_a_funnel(ran):
    door = [{"case_id": n, "model": "a", "task": "door", "stage": n % 2} for n in range(12)]
    run = ran(staged("a", [4, 2]) + door, stages=[RUBRIC, "door=handle,open"])
    shares = {(row["tasks"], row["stage"]): row["share"] for row in table(run, "stages").rows}
    assert (shares["cup", "carry"], shares["door", "handle"], len(shares)) == (0.5, 0.5, 8)
    assert figure(run, "a", "reached:lift").value == 1


def test_a_policy_cannot_look_quick_by_failing(ran):
    rows = timed("quitter", [2, None, None, None] * 8) + timed("steady", [8, 9, 10, 9] * 8)
    run = ran(rows, measure="time", time_limit=30)
    [verdict] = run.verdicts
    assert [(one.model, one.time) for one in verdict.policies] == [("steady", 9), ("quitter", 23)]
    assert "steady leads quitter in time to success by 14.0 s" in verdict.sentence
    row = comparison(run, "time", "quitter", "steady")
    assert (
        row["leader"] == "steady" and 0 < row["ci_low"] < row["difference"] == 14 < row["ci_high"]
    )
    assert figure(run, "quitter", "time").median == 2
    curve = [r for r in table(run, "time_to_success").rows if r["model"] == "steady"]
    assert [(r["seconds"], r["share"]) for r in curve] == [
        *((0, 0), (8, 0.25), (9, 0.75), (10, 1), (30, 1))
    ]
    found = prm_judge.gate(run.root, new="quitter", against="steady")
    assert (found["outcome"], found["difference"], found["margin"]) == ("fail", 14, 3)
    assert "quitter is over 3.0 s worse" in found["lines"][0]
    assert prm_judge.gate(run.root, new="steady", against="quitter")["outcome"] == "pass"


@pytest.mark.parametrize("seconds", [[10, None, None, 10, None], [30, *[None] * 9]])
def test_a_guessed_time_limit_makes_no_winner_and_passes_no_gate(ran, seconds):
    rows = timed("quitter", seconds * 6) + timed("steady", [29, 30] * 30)
    run = ran(rows, measure="time")
    [verdict] = run.verdicts
    assert verdict.leader is None and "--time-limit" in verdict.next_step.text
    assert comparison(run, "time", "quitter", "steady")["leader"] is None
    found = prm_judge.gate(run.root, new="quitter", against="steady")
    assert found["outcome"] == "undecided" and "--time-limit" in " ".join(found["lines"])
    assert ran(rows, measure="time", time_limit=120).verdicts[0].leader == "steady"


def test_one_quick_failure_does_not_show_the_time_limit(ran):
    rows = timed("quitter", [10, None, None, 10, None] * 6) + timed("steady", [29, 30] * 30)
    for seconds, leader in ((3, None), (120, "steady")):
        rows[1]["time_to_success"] = seconds
        [verdict] = ran(rows, measure="time").verdicts
        assert verdict.leader == leader
        assert ("--time-limit" in verdict.next_step.text) == (leader is None)


def test_a_plain_failure_takes_no_credit_from_another_task(ran):
    plain = [{"case_id": n, "model": "a", "task": "door", "label": n < 6} for n in range(10)]
    run = ran(staged("a", [4, 0] * 5) + plain)
    assert [figure(run, "a", "credit", t).value for t in ("cup", "door", None)] == [0.5, None, None]
    assert "furthest stage or the credit of 4 failures" in run.verdicts[0].next_step.text
    run = ran(staged("a", [4, 0] * 5) + staged("a", [3] * 10, "door") + plain)
    assert figure(run, "a", "credit", "door").value == (6 + 14 * 0.75) / 20


def test_the_median_time_leaves_out_the_judges_times_once_there_are_labels(ran):
    curve = {"progress": [0, 1, 1], "timestamps": [0, 1, 9], "source_scale": "0_1"}
    rows = [row | curve for row in timed("a", [8] * 4)]
    rows += [{"case_id": n, "model": "a", "task": "cup"} | curve for n in range(6)]
    run = ran(rows, prm="recorded", success_threshold=0.9)
    assert figure(run, "a", "time").median == 8


def test_benchmarks_with_and_without_stages_share_a_chart_of_credit(ran):
    rows = []
    for step, light in enumerate(("nominal", "dim")):
        fields = {"step": step, "light": light}
        rows += staged("a", [3 - 3 * step] * 20, benchmark="real", **fields)
        rows += [
            {"case_id": f"{step}-{n}", "model": "a", "task": "push", "label": n < 10}
            | {"benchmark": "a_sim", **fields}
            for n in range(20)
        ]
    run = ran(rows, stages=f"cup={RUBRIC}", by="light", over="step")
    trends, conditions = table(run, "trends"), table(run, "conditions")
    assert (trends.title, conditions.title) == ("Credit over step", "Credit by light")
    assert [row["success"] for row in trends.rows] == [0.5, 0.5, 0.75, 0]
    assert "a on real is best at step 0" in trends.description
    assert "dim costs a 75 points (" in conditions.description
    assert ") on real" in conditions.description


def test_without_any_time_the_next_step_asks_for_what_is_missing(ran):
    steps = [ran(staged("a", p), measure="time").verdicts[0].next_step for p in ([4, 0, 0], [0])]
    assert steps[0].count == 1 and "--time-limit" in steps[1].text


def test_plain_tasks_and_benchmarks_keep_their_answers(ran):
    plain = [
        {"case_id": n, "model": model, "task": "push", "label": n < wins, "benchmark": benchmark}
        for model, wins in (("a", 18), ("b", 4))
        for n in range(20)
        for benchmark in ("manifest", "sim")
    ]
    run = ran(staged("a", [4] * 20) + staged("b", [1] * 20) + plain, stages=f"cup={RUBRIC}")
    assert [(v.measure, v.leader) for v in run.verdicts] == [("credit", "a"), ("success", "a")]
    assert figure(run, "b", "credit").value == pytest.approx((0.25 + 0.2) / 2)


def test_no_policy_leads_by_the_mix_of_its_conditions(ran):
    counts = {
        ("a", "sim"): (160, 200),
        ("a", "real"): (2, 20),
        ("b", "sim"): (18, 20),
        ("b", "real"): (4, 20),
    }
    rows = [
        row | {"trial": None}
        for (model, env), (wins, size) in counts.items()
        for row in staged(model, [4] * wins + [0] * (size - wins), env=env)
    ]
    run = ran(rows, by="env", plugins=())
    [verdict] = run.verdicts
    assert verdict.leader is None and "ahead under no single env" in verdict.sentence
    tests = [row for row in run.summary["comparisons"] if row["metric"] in ("SR", "credit")]
    assert [(row["leader"], row["ci_low"]) for row in tests] == [(None, pytest.approx(-0.1))] * 2
    assert "a leads b" not in (run.root / "report.md").read_text()
    gate = prm_judge.command("gate", run_root=run.root, new="a", against="b", margin=0.05)
    assert gate["outcome"] == "undecided"


def test_a_lone_task_has_the_figure_of_the_whole_with_uneven_repeats(ran):
    run = ran(staged("a", [4, 4, 0], env="sim") + staged("a", [0], env="real"))
    assert figure(run, "a", "success", "cup").value == figure(run, "a", "success").value


def test_each_task_has_its_own_time_limit(ran):
    run = ran(timed("a", [2, 4, None], "short") + timed("a", [50, 100, None], "long"))
    short, long = (figure(run, "a", "time", task) for task in ("short", "long"))
    assert (short.value, long.value) == pytest.approx((10 / 3, 250 / 3))
    assert short.ci_high <= 4 and figure(run, "a", "time").value == pytest.approx(130 / 3)


def test_a_success_with_an_intervention_is_none_of_the_policys(ran):
    rows = timed("a", [5, 5, 5, None])
    rows[0]["interventions"] = 2
    run = ran(rows, time_limit=10)
    assert [result.success for result in run.results] == [False, True, True, False]
    measures = ("success", "assisted", "credit", "time")
    assert [figure(run, "a", m).value for m in measures] == [0.5, 0.75, 2.75 / 4, 7.5]
    assert [row["reason"] for row in table(run, "reasons").rows] == ["needed an intervention"]
    rows[0] |= {"label": "success", "stage": "lift"}
    run = ran(rows, time_limit=10)
    assert [figure(run, "a", m).value for m in measures] == [0.5, 0.75, 2.5 / 4, 7.5]


@pytest.mark.parametrize("seed", range(12))
def test_figures_keep_to_what_the_labels_allow(ran, seed):
    """With stages, plain labels and no labels mixed, and a judge that is right or fooled."""
    rng, rows, allowed = np.random.default_rng(seed), [], {}
    for model in "ab":
        places, ends = rng.integers(0, 5, 24), []
        kinds = rng.choice(["stage", "plain", "nothing"], 24, p=rng.dirichlet([6, 1, 2]))
        for row, place, kind in zip(staged(model, places), places, kinds, strict=True):
            level = place / 4 if seed % 3 else rng.random()
            row |= {"progress": [0, level, level], "source_scale": "0_1"}
            ends.append((place / 4, place / 4))
            if kind != "stage":
                del row["stage"]
                ends[-1] = (0, 1)
            if kind == "plain":
                row["label"], ends[-1] = bool(place == 4), (1, 1) if place == 4 else (0, 0.75)
            rows.append(row)
        allowed[model] = np.mean(ends, axis=0)
    run = ran(rows, prm="recorded", random_labels=bool(seed % 2))
    credits = {one.model: one for one in run.verdicts[0].policies if one.credit is not None}
    assert credits
    for model, one in credits.items():
        assert allowed[model][0] - 1e-9 <= one.credit <= allowed[model][1] + 1e-9
        assert one.credit_low <= one.credit <= one.credit_high
        if not seed % 2:
            assert one.credit_low <= allowed[model][0] and allowed[model][1] <= one.credit_high
        assert figure(run, model, "credit", "cup").value == pytest.approx(one.credit)
    if len(credits) == 2:
        gap = credits["a"].credit - credits["b"].credit
        assert comparison(run, "credit")["difference"] == pytest.approx(gap)


def test_the_judge_narrows_a_sample_of_stages(ran):
    rng = np.random.default_rng(0)
    places = rng.integers(0, 5, 300)
    rows = [
        row | {"progress": [0, *[place / 5 + 0.1] * 3]} | ({} if n < 40 else {"stage": None})
        for n, (row, place) in enumerate(zip(staged("a", places), places.tolist(), strict=True))
    ]
    judged, alone = (
        ran(rows, prm=prm, random_labels=True).verdicts[0].policies[0]
        for prm in ("recorded", "none")
    )
    assert (
        judged.source == "corrected" and judged.credit_low < places.mean() / 4 < judged.credit_high
    )
    assert judged.credit_high - judged.credit_low < 0.9 * (alone.credit_high - alone.credit_low)


@pytest.mark.parametrize("measure", ["credit", "time"])
def test_stopping_early_in_any_measure(ran, measure):
    rows = timed("a", [3, 4] * 40) + timed("b", [9, 10] * 40)
    if measure == "credit":
        rows = staged("a", [3] * 80) + staged("b", [1] * 80)
    run = ran(rows, until_decided=True, measure=measure)
    [verdict] = run.verdicts
    assert (verdict.measure, verdict.leader) == (measure, "a") and len(run.results) < 60
    value, low, high = verdict.policies[0].figure(measure)
    assert low < value < high
    assert prm_judge.gate(run.root, new="a", against="b")["outcome"] == "pass"


def test_conditions_and_checkpoints_in_seconds(ran):
    paces = {"5k": 9, "100k": 6, "1M": 3}
    rows = [r for step, s in paces.items() for r in timed("a", [s] * 29 + [None], step=step)]
    run = ran(rows, measure="time", time_limit=10, over="step", by="step", baseline="1M")
    assert [row["value"] for row in table(run, "trends").rows] == ["5k", "100k", "1M"]
    assert "best at step 1M: 3.2 s" in table(run, "trends").description
    assert "a is getting quicker: by 5.8 s" in table(run, "trends").description
    [test] = run.summary["trend_tests"]
    assert (test["direction"], test["slope"]) == ("falling", pytest.approx(-2.9))
    assert "5k costs a 5.8 s" in table(run, "conditions").description
    slower = [r["difference"] for r in run.summary["conditions"] if r["metric"] == "time"]
    assert slower == pytest.approx([5.8, 2.9])


def test_whether_policies_rank_alike_in_simulation_and_on_the_robot(ran):
    wins = {"sim": (18, 14, 10, 6, 2), "real": (16, 8, 12, 4, 2)}
    rows = [
        row
        for domain, own in wins.items()
        for model, n in zip("abcde", own, strict=True)
        for row in staged(model, [4] * n + [0] * (20 - n), domain=domain)
    ]
    for baseline in wins:
        [found] = ran(rows, by="domain", baseline=baseline).summary["agreement"]
        assert found["kendall_tau"] == pytest.approx(0.8)
        assert found["pearson"] == pytest.approx(np.corrcoef(*wins.values())[0, 1])
        assert found["mmrv"] == pytest.approx(2 * 0.2 / 5)
    three = [row for row in rows if row["model"] < "d"]
    assert ran(three, by="domain").summary["agreement"] == []


def test_credit_takes_fewer_trials_in_a_plan():
    by_success, by_credit = (prm_judge.plan(gap=0.2, measure=m) for m in ("success", "credit"))
    assert by_credit["trials"] < 0.6 * by_success["trials"]
    assert by_credit["watched_median"] < by_success["watched_median"]
    assert (
        "a gap of 6.0 s in time"
        in prm_judge.plan(gap=0.2, measure="time", time_limit=30)["lines"][0]
    )


def test_the_simulated_stages(ran):
    manifest = outside_data("data/stages/cases.jsonl")
    run = ran([row | {"video": None} for row in read_jsonl(manifest)])
    assert run.verdicts[0].leader == "careful"
    for one in run.verdicts[0].policies:
        own = [STAGES.index(r["stage"]) for r in read_jsonl(manifest) if r["model"] == one.model]
        assert one.credit == pytest.approx(np.mean(own) / 4)
    assert min(run.verdicts[0].policies, key=lambda one: one.time).model == "hasty"


def half_labelled(seed):
    random = np.random.default_rng(seed)
    rows = [
        row
        for task in ("cup", "lid")
        for model in "ab"
        for row in staged(model, random.choice([0, 1, 1, 1, 3, 4], 20), task)
    ]
    for row in rows:
        peak = STAGES.index(row["stage"]) / 4 + random.normal(0, 0.15)
        row |= {"progress": [0, float(np.clip(peak, 0, 1))], "source_scale": "0_1"}
        if random.random() < 0.5:
            del row["stage"]
    return rows


def test_a_stage_that_ends_one_task_is_not_success_in_an_unlabelled_other(ran):
    curve = {"progress": [0, 0.6], "source_scale": "0_1"}
    stack = [{"case_id": n, "model": "a", "task": "stack"} | curve for n in range(10)]
    rows = [row | curve for row in staged("a", [2, 1] * 5, "pick")] + stack
    stages = ["pick=reach,lift", f"stack={RUBRIC}"]
    run = ran(rows, prm="recorded", success_threshold=0.95, stages=stages)
    assert figure(run, "a", "reached:lift", "pick").value == 0.5
    assert figure(run, "a", "reached:lift", "stack").value is None


@pytest.mark.parametrize(("labelled", "is_wider"), [(2, False), (14, True), (19, False)])
def test_the_basis_says_that_a_gaps_interval_is_wider_only_where_it_is(ran, labelled, is_wider):
    rows = staged("a", [4, 4, 4, 3] * 5) + staged("b", [1, 2, 4, 2] * 5)
    for row in rows:
        row |= {"progress": [0, STAGES.index(row["stage"]) / 4], "source_scale": "0_1"}
        if row["trial"] >= labelled:
            del row["stage"]
    run = ran(rows, prm="recorded", random_labels=True)
    assert (comparison(run, "credit")["level"] > 0.95) == is_wider
    assert ("wider than 95%" in run.verdicts[0].basis) == is_wider


@pytest.mark.parametrize("other", ["lid=near,shut", None])
def test_a_last_stage_is_success_beside_a_task_with_another_rubric_or_none(ran, other):
    rows = half_labelled(0)
    for row in rows:
        if row["task"] == "lid" and "stage" in row:
            row["label"] = row.pop("stage") == "place"
    stages = [f"cup={RUBRIC}", *filter(None, [other])]
    run = ran(rows, prm="recorded", random_labels=True, stages=stages)
    for model in "ab":
        last, success = (figure(run, model, name, "cup") for name in ("reached:place", "success"))
        assert (last.value, last.ci_low) == pytest.approx((success.value, success.ci_low))
        assert figure(run, model, "reached:place").value == pytest.approx(success.value)


@pytest.mark.parametrize("seed", range(12))
def test_a_funnel_from_a_sample_never_widens_and_ends_on_success(ran, seed):
    run = ran(half_labelled(seed), prm="recorded", random_labels=True)
    for model in "ab":
        for task in ("cup", "lid", None):
            shares = [figure(run, model, f"reached:{stage}", task) for stage in STAGES[1:]]
            values = [share.value for share in shares]
            assert values == sorted(values, reverse=True)
            assert all(share.ci_low <= share.value <= share.ci_high for share in shares)
            success = figure(run, model, "success", task)
            assert (values[-1], shares[-1].ci_low) == pytest.approx((success.value, success.ci_low))
        drawn = [row["share"] for row in table(run, "stages").rows if row["model"] == model]
        assert drawn == [1, *values]
