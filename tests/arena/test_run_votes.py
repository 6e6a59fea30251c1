import pytest

import prm_judge
from tests.arena.test_tail import KNOCKED_AWAY, METRICS_ONLY, STEADY, judged
from tests.support import prmjudge, read_json, warning_codes, write_jsonl


def vote(a, b, winner, reason="", benchmark="manifest"):
    keys = {"key_a": f"{benchmark}/{a}/place/{a}", "key_b": f"{benchmark}/{b}/place/{b}"}
    names = {"model_a": a, "model_b": b, "benchmark": benchmark, "task": "place"}
    return names | keys | {"winner": winner, "reason": reason}


@pytest.fixture
def root(tmp_path):
    """MP orders the policies A, B, C, and TAIL orders them B, C, A."""
    return judged(tmp_path, {"A": KNOCKED_AWAY, "B": STEADY, "C": [v / 2 for v in STEADY]}).root


VOTES = [
    *[vote("B", "A", "a"), vote("B", "C", "a"), vote("A", "C", "b")] * 3,
    vote("A", "B", "a", "A got <b>there</b> first"),
    vote("A", "B", "tie", "neither finished \ud83d"),
]


def opened(root, rows, **options):
    write_jsonl(root / "preferences.jsonl", rows)
    return prm_judge.open_run(root, plugins=METRICS_ONLY, **options)


def vote_tables(run):
    return {table.name: table.rows for table in run.tables if table.section == "Votes"}


def test_the_votes_stand_beside_progress_and_change_none_of_it(root):
    before, run = prm_judge.open_run(root, plugins=METRICS_ONLY), opened(root, VOTES)
    assert run.leaderboard == before.leaderboard
    assert not vote_tables(before) and "votes" not in before.summary
    tables = vote_tables(run)
    ranks = [(r["model"], r["rank"], r["MP_rank"], r["TAIL_rank"]) for r in tables["vote_ranking"]]
    assert ranks == [("B", 1, 2, 1), ("C", 2, 3, 2), ("A", 3, 1, 3)]
    figures = {
        r["measure"]: (r["kendall_tau"], r["votes_agreeing"]) for r in tables["vote_agreement"]
    }
    assert figures == {"SR": (None, None), "MP": pytest.approx((-1 / 3, 0.4)), "TAIL": (1, 0.9)}
    assert [row["preferred"] for row in tables["vote_reasons"]] == ["(tie)", "A"]
    assert tables["vote_reasons"][1]["cases"] == [result.key for result in run.results[:2]]
    assert "put B first; their order agrees with MP on 1 of 3" in run.findings[-1]


@pytest.mark.slow
def test_the_report_holds_the_ranking_and_survives_a_damaged_line(root):
    path = write_jsonl(root / "preferences.jsonl", VOTES)
    expected = prm_judge.rank(root)["models"]
    path.write_text(path.read_text() + '{"model_a": "A", "mod\n{"model_a": "A"}\n')
    printed = prmjudge("report", "--run-root", root).stdout
    assert "2 lines of preferences.jsonl can't be used" in printed
    assert "preferences.jsonl:12" in printed
    assert read_json(root / "run_summary.json")["votes"]["manifest"]["models"] == expected


@pytest.mark.parametrize("content", [b"\xff\xfe\x00", b"[\n{}\n]"])
def test_an_unreadable_file_costs_only_the_votes(root, content):
    (root / "preferences.jsonl").write_bytes(content)
    run = prm_judge.open_run(root, plugins=METRICS_ONLY)
    assert warning_codes(run) == {"votes_unreadable"}
    assert [table.section for table in run.tables] == ["Final window"] * 2


def test_benchmarks_and_disconnected_groups_are_never_compared(root):
    rows = [vote("A", "B", "a"), vote("C", "gone", "a"), vote("B", "A", "a", benchmark="other")]
    run = opened(root, rows)
    assert {"votes_disconnected", "votes_penalised_fit"} <= warning_codes(run)
    votes = run.summary["votes"]
    assert [row["pairs"] for row in votes["manifest"]["agreement"]] == [1, 1, 1]
    assert [row["pairs"] for row in votes["other"]["agreement"]] == [0, 0, 0]
    assert votes["other"]["models"] == prm_judge.rank(root, benchmark="other")["models"]


def test_the_reports_tie_rule_can_be_changed(root):
    models = opened(root, VOTES, ties="davidson").summary["votes"]["manifest"]["models"]
    assert models == prm_judge.rank(root, ties="davidson")["models"]
    assert models != prm_judge.rank(root)["models"]


def test_ties_alone_rank_nobody(root):
    run = opened(root, [{"model_a": "A", "model_b": "B", "winner": "tie"}])
    rows = vote_tables(run)["vote_ranking"]
    assert [(row["benchmark"], row["log_ability"]) for row in rows] == [("manifest", None)] * 2
    assert "votes_unranked" in warning_codes(run)
