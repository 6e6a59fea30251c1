"""A rollout's outcome is its label, or else the judge's call, in every output."""

import csv
import json
import random
import re
import statistics
from collections import Counter, defaultdict

import attrs
import openpyxl
import pytest

import prm_judge
from tests.stats.runs import case, comparison, judged
from tests.support import outside_data, prmjudge, read_json, write_jsonl

METAWORLD = "data/metaworld/embedding_curves.jsonl"
WORDS = {True: "success", False: "failure"}


def page_data(run):
    page = (run.report_dir / "report.html").read_text()
    return json.loads(re.search(r'id="run-data">(.*?)</script>', page, re.S)[1])


def exported(root, *flags):
    prmjudge("export", "--run-root", root, "--to", root.parent / "out.csv", *flags)
    with open(root.parent / "out.csv", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def sheet(run, title):
    header, *rows = openpyxl.load_workbook(run.root / "metrics.xlsx")[title].values
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.mark.slow
def test_the_export_hands_out_the_labelled_successes(tmp_path):
    run = prm_judge.run(outside_data(METAWORLD), prm="recorded", run_root=tmp_path / "run")
    rows = exported(run.root, "--where", "success=true")
    assert len(rows) == 88
    assert {(row["label"], row["outcome_source"]) for row in rows} == {("success", "label")}
    called = [
        {"True": True, "False": False}.get(row["judge_success"]) for row in exported(run.root)
    ]
    assert called == [result.outcome.judge_success for result in run.results]


def test_corrections_undo_an_early_stop(tmp_path):
    cases = [
        case(model, trial, level, trial=trial)
        for trial in range(40)
        for model, level in (("a", 1.0), ("b", 0.3))
    ]
    run = judged(tmp_path, cases, until_decided=True)
    assert run.verdicts[0].leader == "a"
    successes = [result.case.case_id for result in run.results if result.success]
    lines = [{"case_id": name, "label": "failure", "settles": True} for name in successes[1:]]
    write_jsonl(run.root / "labels.jsonl", lines)
    [verdict] = prm_judge.open_run(run.root).verdicts
    assert verdict.leader is None and verdict.next_step.kind == "label"
    assert verdict.policies[0].success == 1 / len(successes)
    gate = prm_judge.gate(run.root, new="a", against="b")
    assert gate["difference"] == gate["tasks"][0]["difference"] == 1 / len(successes)
    assert gate["outcome"] == "undecided"


def test_a_strict_judge_does_not_decide_against_the_policy_without_labels(tmp_path):
    """Both always succeed, and the judge calls every rollout a failure."""
    cases = [case("a", n, 0.9, label="success") for n in range(30)]
    cases += [case("b", n, 0.9) for n in range(30)]
    run = judged(tmp_path, cases)
    assert comparison(run, "SR")["difference"] == 1 and run.verdicts[0].leader is None
    assert prm_judge.gate(run.root, new="b", against="a")["outcome"] == "undecided"


def test_a_run_is_frozen(tmp_path):
    run = judged(tmp_path, [case("a", 0, 1.0)])
    for record, field in (
        (run, "results"),
        (run.results[0], "outcome"),
        (run.verdicts[0], "leader"),
    ):
        with pytest.raises(attrs.exceptions.FrozenInstanceError):
            setattr(record, field, None)


def random_study(folder, rng):
    """Rollouts with every mix of judge, error and label, and the outcome that each must have."""
    has_judge, label_share = rng.random() < 0.75, rng.choice([0, 0.3, 0.7, 1])
    cases, given, reviewed, expected = [], [], [], {}
    for model in "ab":
        for task in ("pour", "stack"):
            for trial in range(6):
                call = rng.random() < 0.5
                row = case(model, trial, 1.0 if call else 0.4, task, trial=trial)
                if has_judge and rng.random() < 0.15:
                    row["progress"], call = [], None
                name, label = row["case_id"], None
                # In rising precedence, so that the last one given counts.
                for place in (None, given, reviewed):
                    if rng.random() < label_share * (1 if place is None else 0.3):
                        label = rng.random() < 0.5
                        if place is None:
                            row["label"] = WORDS[label]
                        else:
                            place.append({"case_id": name, "label": WORDS[label]})
                cases.append(row)
                if trial and rng.random() < 0.05:
                    reviewed.append({"case_id": name, "label": "unfair", "reason": "reset"})
                elif label is not None:
                    expected[name] = label, "label"
                else:
                    expected[name] = (
                        (call, "judge") if has_judge and call is not None else (None, None)
                    )
    options = {"prm": "recorded" if has_judge else "none", "run_root": folder / "run"}
    options["success_threshold"] = 0.99
    options["success_source"] = rng.choice(["progress", "raw", "label"])
    if given:
        options["labels"] = write_jsonl(folder / "given.jsonl", given)
    manifest = write_jsonl(folder / "cases.jsonl", cases)
    prm_judge.run(manifest, plugins="no:report_html,no:report_tables", **options)
    write_jsonl(folder / "run" / "labels.jsonl", reviewed)
    return prm_judge.report(folder / "run"), expected


def expected_rates(successes):
    """By policy and task. Overall, tasks weigh equally, and a rate takes half of the outcomes."""
    outcomes = defaultdict(list)
    for name, success in successes.items():
        model, task, _ = name.split("-")
        outcomes[model, task].append(success)
    rates = {}
    for model in "ab":
        tasks = {task: own for (name, task), own in outcomes.items() if name == model}
        everything = [success for own in tasks.values() for success in own]
        has_rate = 2 * everything.count(None) <= len(everything)
        for task, own in tasks.items():
            known = [success for success in own if success is not None]
            is_shown = known and (has_rate or known == own)
            rates[model, task] = statistics.fmean(known) if is_shown else None
        shown = [rates[model, task] for task in tasks if rates[model, task] is not None]
        rates[model, None] = statistics.fmean(shown) if has_rate else None
    return rates


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_every_output_agrees(seed, tmp_path):
    run, expected = random_study(tmp_path, random.Random(seed))
    assert "plugin_failed" not in {warning.code for warning in run.warnings}
    assert {r.case.case_id: (r.success, r.outcome.source) for r in run.results} == expected
    successes = {name: success for name, (success, _) in expected.items()}
    rates = expected_rates(successes)

    def assert_rates(found, by_task):
        wanted = {key: rate for key, rate in rates.items() if (key[1] is not None) in by_task}
        assert found == pytest.approx(wanted)

    summary, page = read_json(run.root / "run_summary.json"), page_data(run)
    [verdict] = summary["verdicts"]
    assert_rates({(p["model"], None): p["success"] for p in verdict["policies"]}, {False})
    assert_rates({(o["model"], o["task"]): o["value"] for o in summary["outcomes"]}, {True, False})
    rows = page["groups"] + page["leaderboard"]
    assert_rates(
        {(r["model"], r.get("task")): r["outcomes"]["success"]["value"] for r in rows},
        {True, False},
    )
    rows = sheet(run, "Task Summary") + sheet(run, "Model Summary Mean")
    assert_rates({(r["model"], r.get("task")): r["success"] for r in rows}, {True, False})

    assert dict(zip(page["cases"]["id"], page["cases"]["success"], strict=True)) == successes
    words = {name: WORDS.get(success) for name, success in successes.items()}
    assert {row["case_id"]: row["outcome"] for row in sheet(run, "Cases")} == words
    prm_judge.export(run.root, to=tmp_path / "out.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    name, success, source, kind = map(
        header.index, ("case_id", "success", "outcome_source", "failure_kind")
    )
    rows = [row for row in rows if row[header.index("label")] != "unfair"]
    assert {row[name]: (row[success], row[source]) for row in rows} == expected
    failures = {r.case.case_id for r in run.scored if successes[r.case.case_id] is False}
    assert {row[name] for row in rows if row[kind]} == failures
    kinds = Counter(name.partition("-")[0] for name in failures)
    assert all(sum(row["failure_kinds"].values()) == kinds[row["model"]] for row in run.leaderboard)

    gate = prm_judge.gate(run.root, new="a", against="b")
    for row in gate["tasks"]:
        a, b = (rates[model, row["task"]] for model in "ab")
        if None not in (a, b, row["difference"]):
            assert row["difference"] == pytest.approx(a - b)
    if gate["difference"] is not None:
        assert gate["difference"] == pytest.approx(comparison(run, "SR")["difference"])


@pytest.mark.slow
def test_a_watched_runs_rates_count_the_rollouts_past_its_stop(tmp_path):
    manifest = outside_data(METAWORLD)
    prmjudge("watch", manifest, "--prm", "recorded", "--run-root", tmp_path)
    run = prm_judge.open_run(tmp_path)
    assert run.summary["sequential"]["pairs"] < 100
    rates = {standing.model: standing.success for standing in run.verdicts[0].policies}
    assert rates == pytest.approx({"steady": 0.6, "erratic": 0.19, "replay": 0.09})
    assert all(one.value == pytest.approx(one.successes / one.known) for one in run.outcomes)


def test_random_labels_correct_a_task_as_they_do_the_verdict(tmp_path):
    """The judge passes every rollout, and 5 of 25 random labels agree."""
    cases = [case("a", n, 1.0, label=WORDS[n < 5] if n < 25 else None) for n in range(60)]
    run = judged(tmp_path, cases, random_labels=True)
    assert [(one.source, one.successes) for one in run.outcomes] == [("corrected", 40)] * 2
    rates = [run.verdicts[0].policies[0].success, *(one.value for one in run.outcomes)]
    assert rates == pytest.approx([0.2] * 3)
