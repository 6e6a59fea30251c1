import json
import os
import subprocess
import sys
import textwrap

import pytest

import prm_judge
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import ProgressTrace
from prm_judge.testing import check_judge
from tests.support import CORE_ONLY, EXAMPLES, prmjudge, read_json, records, warning_codes

METRIC = """
    from prm_judge.plugin import hookimpl
    from prm_judge.results import Metric

    @hookimpl
    def prmjudge_metrics():
        return [Metric({name!r}, "Last", "The last point.", compute=lambda r: {value})]
"""


@pytest.fixture
def plugin_file(tmp_path):
    def write(name, source):
        (tmp_path / name).write_text(textwrap.dedent(source))
        return str(tmp_path / name)

    return write


@pytest.fixture
def installed(tmp_path, plugin_file):
    """Install a one-file distribution for commands run with the returned environment."""

    def install(name, source, target="", needs="prm-judge"):
        plugin_file(f"{name}.py", source)
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
        plugin_file(
            f"{name}-1.0.dist-info/METADATA",
            f"Name: {name}\nVersion: 1.0\nRequires-Dist: {needs}\n",
        )
        plugin_file(
            f"{name}-1.0.dist-info/entry_points.txt", f"[prm_judge]\n{name} = {name}{target}\n"
        )
        return {"PYTHONPATH": str(tmp_path)}

    return install


@pytest.mark.parametrize("name", ["prm_recorded", "recorded", "prm-judge-recorded"])
def test_naming_a_judge_selects_it(score, name):
    assert (
        score([1], prm=None, plugins=f"{name} {CORE_ONLY.replace(',', ' ')}").params["prm"]
        == "recorded"
    )


def test_naming_a_kind_selects_just_those_and_no_blocks_one(score):
    def outputs(plugins):
        run = score([1], plugins=plugins)
        return {metric.name for metric in run.metrics}, {path.suffix for path in run.reports}

    metrics, reports = outputs("report_tables")
    assert {"MP", "TAIL"} <= metrics and ".xlsx" in reports and ".html" not in reports
    metrics, reports = outputs("metrics_arena,no:report_tables")
    assert metrics == {"TAIL"} and ".html" in reports and ".xlsx" not in reports


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prm": "recordd"}, "Did you mean recorded"),
        ({"plugins": "metrics_defualt"}, "Did you mean metrics_default"),
        ({"plugins": "no:reprot_html"}, "Did you mean report_html"),
        ({"plugins": "no:recorded"}, "blocks it"),
        ({"plugins": "gone.py"}, "no such file"),
        ({"plugins": "json"}, "no prmjudge_. hook"),
        ({"smoothng": "none"}, "Did you mean smoothing"),
        ({"smoothing_weights": "1,1"}, "--smoothing-weights 1,1: needs an odd number"),
        ({"success_threshold": 99}, "--success-threshold 99: must be at most 1"),
        ({"success_threshold": "nan"}, "must be a number"),
        ({"shard_index": 2, "num_shards": 2}, "counts from 0"),
    ],
)
def test_a_wrong_call_names_the_remedy_and_writes_nothing(score, tmp_path, options, message):
    with pytest.raises(prm_judge.PrmJudgeError, match=message):
        score([1], **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_broken_plugin_warns_when_installed_and_is_fatal_when_requested(installed):
    env = installed("faulty", "import not_there")
    done = prmjudge("plugins", "--json", env=env)
    listed = {plugin["name"]: plugin for plugin in json.loads(done.stdout)}
    assert "not_there" in listed["faulty"]["error"] and "faulty failed to load" in done.stderr
    assert listed["curve_steps"]["hooks"] == ["prmjudge_postprocessors"]
    assert "not_there" in prmjudge("plugins", "--plugins", "faulty", env=env, status=2).stderr
    assert not prmjudge("plugins", "--plugins", "no:faulty", env=env).stderr


def test_a_mistyped_hook_and_a_duplicate_name_are_errors(score, plugin_file):
    source = METRIC.format(name="MP", value=0)
    with pytest.raises(prm_judge.PrmJudgeError, match="prmjudge_metric'"):
        score([1], plugins=plugin_file("typo.py", source.replace("_metrics", "_metric")))
    twins = [plugin_file(name, source) for name in ("one.py", "two.py")]
    with pytest.raises(prm_judge.PrmJudgeError, match="Both one and two"):
        score([1], plugins=twins)
    with pytest.raises(prm_judge.PrmJudgeError, match="Both metrics_default and one"):
        score([1], plugins=[twins[0], CORE_ONLY])


def test_a_file_adds_to_what_is_installed(score, plugin_file):
    plugin = plugin_file("last.py", METRIC.format(name="LAST", value="r.curve[-1]"))
    run = score({"progress": [1], "label": "success"}, plugins=plugin)
    assert {"LAST", "SR", "TAIL"} <= run.leaderboard[0]["intervals"].keys()
    assert {"audit", "comparisons"} <= run.summary.keys()


def test_a_file_that_defines_an_installed_metric_takes_its_familys_place(
    score, plugin_file, caplog
):
    caplog.set_level("INFO")
    run = score([1], plugins=plugin_file("mine.py", METRIC.format(name="TAIL", value=0.5)))
    assert (run.leaderboard[0]["TAIL"], run.leaderboard[0]["SR"]) == (0.5, 1)
    assert "leaves out these metric families: arena" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("name", ["limit", "judge", "smoothing", "tail_fraction"])
def test_an_option_named_like_another_is_never_mixed_up_with_it(job, plugin_file, name):
    source = f"""
        import attrs
        from prm_judge.plugin import Reporter, hookimpl, option

        @attrs.frozen
        class Options:
            {name}: int = option(1, "Mine.")

        @hookimpl
        def prmjudge_reporters():
            return [Reporter("mine", lambda run, o: print("mine", o.{name}), options=Options)]
    """
    plugin = ["--plugins", plugin_file("clash.py", source)]
    flag = "--" + name.replace("_", "-")
    assert f"{flag} is used by both" in job.write(2).run(*plugin, flag, 1, status=2).stderr
    assert f"{flag} is used by both" in job.run(*plugin).stderr
    assert "mine 1" in prmjudge("report", "--run-root", job.root, *plugin).stdout
    assert len(records(job.root)) == 2 and read_json(job.root / "run_params.json")[name] != 1


@pytest.mark.parametrize("target", [":Hooks", ":hooks", ":Flat"])
def test_an_entry_point_may_name_an_object(installed, target):
    source = """
        from prm_judge.plugin import Judge, hookimpl
        from prm_judge.prm.base import BasePRMAdapter

        class Flat(BasePRMAdapter):
            def predict(self, case, output_dir): ...

        class Hooks:
            @hookimpl
            def prmjudge_judges(self):
                return [Judge("flat", Flat)]

        hooks = Hooks()
    """
    listed = json.loads(prmjudge("plugins", "--json", env=installed("flat", source, target)).stdout)
    [plugin] = [plugin for plugin in listed if plugin["name"] == "flat"]
    assert [(part["kind"], part["name"]) for part in plugin["provides"]] == [("judge", "flat")]


@pytest.mark.parametrize(
    ("source", "needs", "cause"),
    [
        ("", "prm-judge", "no prmjudge_* hook"),
        (METRIC.format(name="X", value=0), "prm-judge>=99", "it needs prm-judge>=99"),
    ],
)
def test_an_installed_plugin_that_cannot_work_says_why(installed, source, needs, cause):
    assert cause in prmjudge("plugins", env=installed("idle", source, needs=needs)).stderr


def test_the_cores_commands_are_commands_like_any_other(score):
    run = prm_judge.command("report", run_root=score([1]).root, success_threshold=0.5)
    assert run.config["success_threshold"] == 0.5
    assert {"kind": "command", "name": "run"}.items() <= next(
        part for part in prm_judge.command("plugins")[0]["provides"] if part["name"] == "run"
    ).items()


def test_a_stored_metric_outlives_its_plugin_until_the_curves_change(score, plugin_file):
    plugin = plugin_file("last.py", METRIC.format(name="LAST", value="r.curve[-1]"))
    run = score([0.25], plugins=[plugin, CORE_ONLY])
    assert prm_judge.report(run.root, plugins=CORE_ONLY).leaderboard[0]["LAST"] == 0.25
    changed = prm_judge.open_run(run.root, smoothing="none")
    assert "LAST" not in changed.leaderboard[0] and "metric_dropped" in warning_codes(changed)


@pytest.mark.slow
def test_a_failing_metric_costs_no_other_output(job, plugin_file):
    plugin = plugin_file("bad.py", METRIC.format(name="BAD", value="1 / 0"))
    done = job.write(1).run("--plugins", plugin, status=1)
    assert "ZeroDivisionError" in done.stdout and "MP" in records(job.root)["c0"]["metrics"]


def test_a_curve_step_from_a_plugin(score, plugin_file):
    source = """
        from prm_judge.plugin import Postprocessor, hookimpl

        @hookimpl
        def prmjudge_postprocessors():
            return [Postprocessor("double", lambda curves, _options: 2 * curves)]
    """
    run = score([0.2], [0.7], plugins=[plugin_file("double.py", source), CORE_ONLY])
    assert [result.curve[0] for result in run.results] == pytest.approx([0.4, 1])


@pytest.mark.slow
def test_the_flag_wins_over_the_variable_and_bare_names_are_ignored(job):
    env = {"PRMJUDGE_GAIN": "0.5", "PRMJUDGE_SMOOTHING": " None", "SUCCESS_THRESHOLD": "0.1"}
    job.write(1).run("--gain", 0.25, env=env)
    params = read_json(job.root / "run_params.json")
    assert (params["gain"], params["smoothing"], params["success_threshold"]) == (
        0.25,
        "none",
        0.99,
    )
    assert "PRMJUDGE_LIMIT many" in job.run(env={"PRMJUDGE_LIMIT": "many"}, status=2).stderr


@pytest.mark.slow
def test_exit_statuses(job):
    job.write([{"do": "raise"}, {}]).run(status=1)
    report = ["--run-root", job.root, "--plugins", CORE_ONLY]
    prmjudge("report", *report, status=1)
    prmjudge("visualize", *report)
    job.run("--allow-partial")
    prmjudge("report", *report)
    assert "Did you mean --limit?" in job.run("--limt", 1, status=2).stderr
    assert "Did you mean report?" in prmjudge("reprot", status=2).stderr
    assert "not a run folder" in prmjudge("report", "--run-root", job.folder, status=2).stderr


@pytest.mark.slow
def test_users_text_reaches_the_terminal_as_text(job):
    assert "\x1b" not in job.write([{"model": "\x1b[2Jpi"}]).run().stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [["--help"]]
    + [["--dry-run", "--prm", judge] for judge in ("dopamine", "robometer", "embedding")],
)
def test_help_and_dry_runs_import_no_model_library(arguments, tmp_path):
    run = ["run", "--manifest", EXAMPLES / "cases.jsonl", "--limit", "1", *arguments]
    command = [sys.executable, "-X", "importtime", "-m", "prm_judge", *run]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=os.environ)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "pluggy" in imported
    assert not imported & {"torch", "transformers", "ray", "altair"}


class PeeksAtLabels(BasePRMAdapter):
    def predict(self, case, output_dir):
        return ProgressTrace(case.case_id, [float(case.label == "success")] * 8)


@pytest.mark.slow
def test_the_contract_check_catches_a_dishonest_judge():
    with pytest.raises(AssertionError, match=r"(?s)another id and label.*broken video"):
        check_judge(PeeksAtLabels(), plugins=CORE_ONLY)


@pytest.mark.slow
def test_the_recorded_and_tutorial_judges_keep_the_contract():
    curve = {"progress": [0.1, 0.9]}
    assert check_judge("recorded", case_fields=curve, reads_video=False, plugins=CORE_ONLY).scored
    run = check_judge(plugins=[EXAMPLES / "plugin" / "pixel_judge.py", CORE_ONLY])
    assert run.results[0].unsmoothed[[0, -1]].tolist() == [0, 1]


def test_naming_plugins_neither_selects_nor_drops_the_checks(tmp_path):
    rows = [{"case_id": f"c{n}", "task": "lift", "progress": [0.2] * 9} for n in range(2)]
    root = prm_judge.run(rows, prm="recorded", run_root=tmp_path, plugins=CORE_ONLY).root
    assert prm_judge.open_run(root, plugins="review,cases_checks").verdicts
    chosen = prm_judge.open_run(root, plugins="metrics_default")
    assert not chosen.verdicts and "flat_task" in {warning.code for warning in chosen.warnings}
    with pytest.raises(prm_judge.PrmJudgeError, match="takes the plugin metrics_stats"):
        prm_judge.run(rows, prm="recorded", run_root=root, plugins=CORE_ONLY, until_decided=True)
