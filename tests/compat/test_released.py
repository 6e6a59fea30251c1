"""What was released keeps working. Add to these tests; never loosen one."""

import json
from pathlib import Path

import pytest

import prm_judge
from tests.compat import surface
from tests.review.site import Site, make_run
from tests.support import REPOSITORY, prmjudge, read_json, records, write_jsonl

RELEASES = sorted((REPOSITORY / "tests" / "data" / "surface").glob("*.json"))
OLD_PLUGIN = Path(__file__).with_name("old_plugin.py")


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def released(request):
    return read_json(request.param)


def accepts_the_same_calls(old, new):
    """The old parameters keep their names, places and defaults, and any new one has a default."""
    places = [[p.rstrip("=") for p in side if p.startswith("POSITIONAL")] for side in (old, new)]
    kept = all(p in new or f"{p}=" in new for p in old)
    added = all(p in old or p.endswith("=") or p.startswith("VAR_") for p in new)
    return kept and added and places[1][: len(places[0])] == places[0]


def test_names_and_arguments(released):
    now = surface.names()
    assert released["names"].keys() - now.keys() == set()
    changed = [
        name
        for name, parameters in released["names"].items()
        if parameters is not None and not accepts_the_same_calls(parameters, now[name] or [])
    ]
    assert changed == []


@pytest.mark.parametrize("command", surface.COMMANDS)
def test_flags(released, command):
    """The first unknown flag is the one that is named."""
    values = {"--plugins": "recorded", "--prm": "recorded", "--executor": "local"}
    flags = [
        f"{name}={values[name]}" if (name := flag.partition("=")[0]) in values else flag
        for flag in released["flags"][command]
    ]
    positional = {"merge": ["a"], "rank": ["a"], "compare": ["a", "b"]}.get(command, [])
    done = prmjudge(command, *positional, *flags, "--sentinel", status=2)
    assert flags and "Unknown argument --sentinel" in done.stderr


def test_json_keys_and_files(released, tmp_path):
    assert set(released["keys"]) - set(surface.json_keys(tmp_path)) == set()


def test_routes(tmp_path):
    with Site(make_run(tmp_path), "--vote") as site:
        pages = ("/", "/report.html", "/label", "/vote", "/review/base.css")
        scripts = (f"/review/static/{name}" for name in ("label.js", "vote.js", "review.css"))
        for path in (*pages, *scripts):
            assert site.http.get(path).status_code == 200, path
        token = site.http.get("/").text.partition('"url":"media/')[2][:32]
        assert site.http.get(f"/media/{token}").headers["content-type"] == "video/mp4"

        offer = site.post("label/next", reviewer="r")
        assert offer.keys() >= {"id", "tasks", "rollouts", "tally"}
        assert offer["tally"].keys() >= {"cases", "random", "waiting", "skipped", "unplayable"}
        assert site.http.get(f"/{offer['rollouts'][0][0]}").status_code == 200
        assert site.post("label", id=offer["id"], label="success")["saved"] is True
        [line] = site.lines("labels.jsonl")
        identity = ("benchmark", "model", "task_name", "case_id")
        assert line.keys() >= {*identity, "label", "drawn", "time"}
        key = "/".join(line[field] for field in identity)
        assert site.post("label/case", key=key)["label"] == "success"

        pair = site.post("vote/next", reviewer="r")
        assert pair.keys() >= {"id", "tasks", "rollouts", "tally", "same_start"}
        assert pair["tally"].keys() >= {"votes", "pairs", "compared", "unplayable"}
        assert site.post("vote", id=pair["id"], winner="tie", reason="why")["saved"] is True
        assert site.lines("preferences.jsonl")[0].keys() >= {
            *("id", "model_a", "model_b", "winner", "case_a", "case_b", "key_a", "key_b"),
            *("benchmark", "task", "trial", "reason", "time"),
        }


def test_a_plugin_that_mutates_the_run(tmp_path):
    cases = [
        {"model": "a", "progress": [1] * 8},
        {"model": "a", "progress": [0.5] * 8, "simulator": "success"},
        {"model": "b", "progress": [1] * 8, "collided": True},
        {"model": "b", "progress": [0.25] * 8, "void": True},
    ]
    rows = [{"case_id": f"c{i}", "task": "stack", **case} for i, case in enumerate(cases)]
    run = prm_judge.run(
        write_jsonl(tmp_path / "cases.jsonl", rows),
        prm="recorded",
        run_root=tmp_path / "run",
        plugins=[OLD_PLUGIN, "metrics_default", "metrics_stats", "report_tables"],
        success_threshold=0.75,
        success_source="label",
        spare_scale=2,
    )
    summary, stored = read_json(run.root / "run_summary.json"), records(run.root)
    a, b = summary["metrics"]["leaderboard"]
    assert (a["SR"], b["SR"], b["MP"], b["counts"]["MP"]) == (1, 0, pytest.approx(1), 1)
    assert (b["SPARE"], b["doubled"]) == pytest.approx((-0.25, -0.5))
    assert b["intervals"]["SPARE"] and summary["metrics"]["config"]["spare_scale"] == 2
    assert stored["c1"]["seen"] == ["success", False, True]
    assert stored["c2"]["seen"] == [None, False, False]
    assert summary["spare"] == {"best": "a", "counted": 2} and summary["late"] == [2, True]
    assert "a has the most to spare." in summary["findings"]
    assert ["c0"] in [w["cases"] for w in summary["warnings"] if w["code"] == "spare"]
    assert json.loads((run.root / "spare.json").read_text())["b"] == pytest.approx(-0.5)
    assert "To spare" in (run.root / "report.md").read_text()
    assert run.root / "spare.json" in run.reports and run.results[0].details["seen"]
    assert prmjudge("spare", "--plugins", OLD_PLUGIN, "--spare-scale", 3).stdout == "scale 3.0\n"
    assert prm_judge.command("spare", plugins=OLD_PLUGIN) == 1
