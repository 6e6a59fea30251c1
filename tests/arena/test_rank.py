import json

import choix
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prm_judge
from tests.support import outside_data, prmjudge, read_json, write_jsonl


def votes(text):
    """`A>B A=C` is a win for A over B and a tie between A and C."""
    winners = {">": "a", "<": "b", "=": "tie"}
    return [{"model_a": a, "model_b": b, "winner": winners[sign]} for a, sign, b in text.split()]


def ranked(folder, rows, **options):
    rows = votes(rows) if isinstance(rows, str) else rows
    return prm_judge.rank(write_jsonl(folder / "votes.jsonl", rows), **options)


def column(ranking, key):
    return {row["model"]: row[key] for row in ranking["models"]}


def codes(ranking):
    return [warning["code"] for warning in ranking["warnings"]]


@pytest.mark.parametrize(
    ("name", "fits"), [("roboarena_2025_08", 5), ("baseball_1987", 2), ("llmfao_crowd", 6)]
)
def test_fits_and_errors_equal_independent_ones(name, fits):
    expected = read_json(outside_data("data/votes/expected.json"))["datasets"][name]
    rules = {"ties_dropped": "drop", "ties_half": "half", "davidson": "davidson"}
    kinds = {"se_sandwich": "sandwich", "se_fisher": "fisher", "se_cluster_by_task": "task"}
    wanted = [(rule, kind) for rule in rules for kind in kinds if kind in expected.get(rule, ())]
    assert len(wanted) == fits
    for rule, kind in wanted:
        path = outside_data(f"data/votes/{name}.jsonl")
        ranking, fit = prm_judge.rank(path, ties=rules[rule], errors=kinds[kind]), expected[rule]
        assert column(ranking, "log_ability") == pytest.approx(fit["log_ability"], abs=1e-6)
        assert column(ranking, "se") == pytest.approx(fit[kind], abs=1e-6)
        assert ranking["groups"][0]["nu"] == pytest.approx(fit.get("nu"), abs=1e-6)
        assert ranking["num_votes"] == expected["n_rows"]
        assert ranking["num_ties"] == expected["n_ties"]
        assert codes(ranking) == ["few_tasks"] * (kinds[kind] == "task")


def test_the_command_prints_what_the_function_returns(tmp_path):
    path = write_jsonl(tmp_path / "preferences.jsonl", votes("A>B B<A A>B B>A A=B"))
    ranking = json.loads(prmjudge("rank", path, "--json").stdout)
    assert ranking == prm_judge.rank(path) == prm_judge.rank(tmp_path)
    ability, se = np.log(3) / 2, (1 / 3) ** 0.5
    assert ranking["models"][0] == pytest.approx(
        {"model": "A", "log_ability": ability, "se": se, "wins": 3, "losses": 1, "ties": 1}
        | {"ci_low": ability - 1.96 * se, "ci_high": ability + 1.96 * se}
        | {"rank": 1, "group": 1, "penalised": False},
        abs=1e-4,
    )
    assert ranking["warnings"] == []


def test_the_table_labels_groups_penalised_fits_and_unranked_policies(tmp_path):
    path = write_jsonl(tmp_path / "votes.jsonl", votes("A>B B>A C>D E=A"))
    printed = prmjudge("rank", path).stdout
    assert "Group 1: Bradley-Terry fit, sandwich errors" in printed
    assert "Group 2: Penalised fit (λ = 0.25)" in printed
    assert printed.partition("Not ranked\n")[2].splitlines()[1].split() == ["-", "0", "0", "1", "E"]
    assert "Votes: 4. Ties: 1, left out of the fit." in printed


def test_an_undefeated_policy_gets_a_warning_and_a_penalised_fit(tmp_path):
    ranking = ranked(tmp_path, "A>B A>B A>C B>C C>B")
    expected = {"A": 1.3617, "B": -0.7218, "C": -0.6399}
    assert column(ranking, "log_ability") == pytest.approx(expected, abs=1e-4)
    assert all(row["penalised"] and 0.5 < row["se"] < 2 for row in ranking["models"])
    assert "A is undefeated" in ranking["warnings"][0]["message"]


def test_an_undefeated_pair_is_penalised_though_each_has_lost(tmp_path):
    assert codes(ranked(tmp_path, "A>B B>A C>D D>C A>C")) == ["penalised_fit"]


def test_groups_joined_only_by_a_tie_are_ranked_apart(tmp_path):
    text = "A>B A>B B>A C>D C>D C>D D>C B=C E=A"
    ranking = ranked(tmp_path, text)
    assert column(ranking, "group") == {"A": 1, "B": 1, "C": 2, "D": 2, "E": None}
    assert column(ranking, "rank") == {"A": 1, "B": 2, "C": 1, "D": 2, "E": None}
    assert column(ranking, "log_ability")["C"] == pytest.approx(np.log(3) / 2)
    assert column(ranking, "log_ability")["E"] is None
    assert codes(ranking) == ["unranked", "disconnected"]
    assert codes(ranked(tmp_path, text, ties="davidson")) == []


@pytest.mark.parametrize(
    ("text", "ties", "expected"),
    [
        ("A>B A=B", "davidson", ["penalised_fit"]),
        ("A>B B>C A=C", "davidson", []),
        ("A>B B=C A=C", "davidson", ["penalised_fit"]),
        ("A>B B>A", "davidson", []),
        ("A=B A=B", "davidson", ["unranked"]),
        ("A=B A=B", "drop", ["unranked"]),
        ("A=B A=B", "half", ["fisher_errors"]),
        ("A>B B>A A>A", "drop", ["self_votes"]),
        ("A>a a>A", "drop", ["similar_names"]),
    ],
)
def test_votes_that_can_not_support_a_plain_fit_say_so(tmp_path, text, ties, expected):
    assert codes(ranked(tmp_path, text, ties=ties)) == expected


def test_one_task_gives_no_clustered_errors(tmp_path):
    rows = [vote | {"task": "stack"} for vote in votes("A>B A>B B>A")]
    assert codes(ranked(tmp_path, rows, errors="task")) == ["fisher_errors"]
    with pytest.raises(prm_judge.PrmJudgeError, match="has no task"):
        ranked(tmp_path, "A>B", errors="task")


def test_lopsided_votes_converge(tmp_path):
    chain = " ".join(f"{a}>{b} " * 3000 + f"{b}>{a}" for a, b in ("AB", "BC", "CD"))
    abilities = list(column(ranked(tmp_path, chain), "log_ability").values())
    assert np.diff(abilities) == pytest.approx([-np.log(3000)] * 3)


_ANY_VOTES = st.lists(st.tuples(*map(st.sampled_from, ("ABCDE", "<>=", "FABCD"))), max_size=25)


@pytest.mark.slow
@settings(max_examples=60)
@given(_ANY_VOTES, st.sampled_from(["drop", "davidson", "half"]))
def test_any_votes_give_a_finite_centred_fit_whatever_their_order(tmp_path_factory, drawn, ties):
    folder, drawn = tmp_path_factory.mktemp("votes"), [*drawn, ("A", ">", "B")]
    ranking = ranked(folder, " ".join(map("".join, drawn)), ties=ties)
    mirror = {">": "<", "<": ">", "=": "="}
    other = ranked(folder, " ".join(b + mirror[s] + a for a, s, b in drawn[::-1]), ties=ties)
    for key in ("log_ability", "se", "wins", "losses", "ties", "rank"):
        assert column(other, key) == pytest.approx(column(ranking, key), abs=1e-6)
    for group in ranking["groups"]:
        rows = [row for row in ranking["models"] if row["group"] == group["group"]]
        assert sum(row["log_ability"] for row in rows) == pytest.approx(0, abs=1e-8)
        assert all(abs(row["log_ability"]) < 8 and 0.01 < row["se"] < 8 for row in rows)


def test_simulated_votes_give_the_abilities_that_choix_finds(tmp_path):
    random = np.random.default_rng(0)
    truth = random.normal(size=12)
    pairs = [random.choice(12, 2, replace=False).tolist() for _ in range(1500)]
    games = [(a, b) if truth[a] - truth[b] > random.logistic() else (b, a) for a, b in pairs]
    ranking = ranked(tmp_path, [{"model_a": a, "model_b": b, "winner": "a"} for a, b in games])
    expected = {str(n): value for n, value in enumerate(choix.ilsr_pairwise(12, games, tol=1e-12))}
    assert column(ranking, "log_ability") == pytest.approx(expected, abs=1e-7)


def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path):
    path = tmp_path / "typed.jsonl"
    path.write_bytes(
        b'\xef\xbb\xbf{"Model_A": " A", "model_b ": "B ", "Winner": " A "}\r\n\r\n'
        b'{"model_a": "A", "model_b": "B", "winner": "model_b"}\r\n'
        b'{"model_a": "A", "model_b": "B", "winner": "Tie"}'
    )
    assert prm_judge.rank(path) == ranked(tmp_path, "A>B A<B A=B")


def test_only_the_voting_pages_ids_mark_a_repeat(tmp_path):
    rows = [vote | {"id": "7"} for vote in votes("A>B A>B")]
    assert ranked(tmp_path, rows)["num_votes"] == 2
    assert ranked(tmp_path, [row | {"key_a": "k"} for row in rows])["num_votes"] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"model_a": "A", "model_b": "B", "winner": "left"}', "winner is 'left'"),
        ('{"model_a": "A", "model_b": "B", "winner": 1}', "winner is 1"),
        ('{"model_a": "A", "model_b": "B"}', "winner is missing"),
        ('{"model_a": " ", "model_b": "B", "winner": "a"}', "model_a is ' '"),
        ('{"model_a": "A", "model_b": ["B"], "winner": "a"}', "model_b is"),
        ('{"model_a": "A", "model_b": "B", "winn', "not valid JSON"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    path = write_jsonl(tmp_path / "votes.jsonl", votes("A>B"))
    path.write_text(path.read_text() + line)
    with pytest.raises(prm_judge.PrmJudgeError, match=f"votes.jsonl:2: {message}"):
        prm_judge.rank(path)


def test_no_votes_or_too_many_policies_is_an_error(tmp_path):
    assert "serve --vote" in prmjudge("rank", tmp_path, status=2).stderr
    with pytest.raises(prm_judge.PrmJudgeError, match="holds no votes"):
        ranked(tmp_path, "")
    with pytest.raises(prm_judge.PrmJudgeError, match="on the benchmark libero"):
        ranked(tmp_path, "A>B", benchmark="libero")
    with pytest.raises(prm_judge.PrmJudgeError, match="over the limit of 2,000"):
        ranked(tmp_path, [{"model_a": n, "model_b": "B", "winner": "a"} for n in range(2000)])
