"""`watch` and `--until-decided`, as an operator uses them."""

import contextlib
import itertools
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import httpx
import numpy as np
import psutil
import pytest
from pyarrow import parquet

import prm_judge
from prm_judge.files import to_json, write_file
from tests.folders.write_lerobot_v3 import EPISODES
from tests.folders.write_lerobot_v3 import ROOT as LEROBOT
from tests.report.helpers import serving
from tests.support import AWKWARD_VIDEOS, EXAMPLES, prmjudge, read_json, wait_until, warning_codes

pytestmark = pytest.mark.slow


def trials(rates, number, seed=0):
    draw = np.random.default_rng(seed).random
    for trial in range(number):
        for model, rate in rates.items():
            row = {"case_id": f"{model}{trial}", "model": model, "task": "lift", "trial": trial}
            yield row | {"progress": [float(draw() < rate)] * 5}


def write(path, rows):
    """Add the rows in one step, so that what a watcher sees does not depend on when it looks."""
    before = path.read_bytes() if path.exists() else b""
    return write_file(path, before + b"".join(to_json(row) + b"\n" for row in rows))


class Screen:
    def __init__(self, process, keyboard):
        self.process, self.keyboard, self.unread = process, keyboard, ""

    def wait_for(self, text):
        deadline = time.monotonic() + 60
        while text not in self.unread:
            assert time.monotonic() < deadline, self.unread
            if select.select([self.keyboard], [], [], 1)[0]:
                try:
                    self.unread += os.read(self.keyboard, 4096).decode()
                except OSError:
                    pytest.fail(self.unread)
        before, _, self.unread = self.unread.partition(text)
        return before

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        self.wait_for("To go on")
        self.process.wait()


@contextlib.contextmanager
def watching(*arguments, keys=True):
    keyboard, terminal = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "prm_judge", "watch", *map(str, arguments)],
        stdin=terminal if keys else subprocess.DEVNULL,
        stdout=terminal,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    try:
        yield Screen(process, keyboard)
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)


def test_an_interruption_changes_no_decision(tmp_path):
    rows = list(trials({"a": 0.9, "b": 0.3}, 60))
    whole = write(tmp_path / "whole.jsonl", rows)
    at_once = prm_judge.watch(whole, prm="recorded", run_root=tmp_path / "at_once")
    decision = at_once.summary["sequential"]
    assert (decision["state"], decision["leader"]) == ("lead", "a")

    growing, root = write(tmp_path / "growing.jsonl", rows[:5]), tmp_path / "run"
    arguments = (growing, "--prm", "recorded", "--run-root", root)
    with watching(*arguments, keys=False) as screen:
        screen.wait_for("Next: Run b on lift, trial 2.")
        screen.process.send_signal(signal.SIGINT)
        screen.wait_for("To go on")
        assert screen.process.wait() == 130
    with watching(*arguments, keys=False) as screen:
        screen.wait_for("Watching")
        write(growing, rows[5:])
        screen.wait_for("Stop: a leads")
        assert screen.process.wait() == 0
    for later in (prm_judge.report(root), prm_judge.run(growing, prm="recorded", run_root=root)):
        assert later.summary["sequential"] == decision
        assert later.verdicts[0].sentence == at_once.verdicts[0].sentence


def test_the_operator_gives_outcomes_and_a_half_written_file_waits(tmp_path):
    videos = [(AWKWARD_VIDEOS / name).read_bytes() for name in ("plain.mp4", "vp9.webm")]
    sources = [f"{name}={tmp_path / name}" for name in "ab"]
    flags = ("--prm", "none", "--instruction", "lift it", "--max-trials", 1)
    with watching(*sources, *flags, "--run-root", tmp_path / "run") as screen:
        screen.wait_for("Watching")
        for name in "ab":
            (tmp_path / name).mkdir()
        (tmp_path / "a" / "0.mp4").write_bytes(videos[0][:40])
        (tmp_path / "b" / "0.webm").write_bytes(videos[1])
        before = screen.wait_for("press s for success")
        assert "a, " not in before and "Next:" not in before
        os.write(screen.keyboard, b"c40%\n")
        screen.wait_for("labelled a failure, credit 40%")
        screen.wait_for("Next: Run a")
        write_file(tmp_path / "a" / "0.mp4", videos[0])
        screen.wait_for("press s for success")
        os.write(screen.keyboard, b"S")
        screen.wait_for("the trials have run out")
        assert screen.process.wait() == 0
    run = prm_judge.open_run(tmp_path / "run")
    assert {r.case.model: r.label for r in run.results} == {"a": "success", "b": "failure"}
    assert run.verdicts[0].source == "labels"


def test_an_empty_folder_is_a_problem_only_once_it_has_had_a_rollout(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    sources = [f"{name}={tmp_path / name}" for name in "ab"]
    with watching(*sources, "--prm", "none", "--run-root", tmp_path / "run") as screen:
        said = screen.wait_for("Watching")
        time.sleep(1.5)
        shutil.copy(EXAMPLES / "demo/steady/trial_01.mp4", tmp_path / "a")
        assert "Warning" not in said + screen.wait_for("a, trial_01: press")
        os.write(screen.keyboard, b"s")
        screen.wait_for("labelled a success")
        screen.wait_for("Next: Run b, trial 1.")
        (tmp_path / "a" / "trial_01.mp4").unlink()
        screen.wait_for("holds no videos")
        screen.interrupt()
    assert len(watched_until("holds no videos", *sources, root=tmp_path / "run")) == 1


@pytest.mark.parametrize(
    "name", ["IMG_41{count:02}", "2027-01-02 14-{count:02}-21", "{model}_{n:02}", "IMG_{own}"]
)
def test_files_that_share_no_trial_are_paired_in_the_order_run(tmp_path, name):
    for place, (model, outcome) in enumerate((("act", "failure"), ("pi0", "success"))):
        (tmp_path / model).mkdir()
        for n in range(1, 11):
            stem = name.format(model=model, n=n, count=2 * n + place, own=n + 9 * place)
            video = EXAMPLES / "demo" / ("clumsy", "steady")[place] / f"trial_{n:02}.mp4"
            shutil.copy(video, tmp_path / model / f"{stem}_{outcome}.mp4")
    sources = tmp_path / "act", tmp_path / "pi0"
    with watching(*sources, "--prm", "none", "--run-root", tmp_path / "run") as screen:
        screen.wait_for("Stop: pi0 leads")
        assert screen.process.wait() == 0


def watched_until(text, *sources, root):
    """The keys of the run's rollouts, after Ctrl-C at that text."""
    with watching(*sources, "--prm", "none", "--run-root", root) as screen:
        screen.wait_for(text)
        screen.interrupt()
    return [result.key for result in prm_judge.open_run(root).results]


@pytest.mark.parametrize("change", ["by its real path", "moved with the run"])
def test_an_emptied_folder_keeps_its_rollouts_wherever_it_now_lies(tmp_path, change):
    def watch(project, second, until):
        sources = f"a={project / 'a'}", f"b={project / second}"
        return watched_until(until, *sources, root=project / "run")

    project = tmp_path / "project"
    for folder, policy in (("a", "steady"), ("disk", "clumsy")):
        (project / folder).mkdir(parents=True)
        shutil.copy(EXAMPLES / "demo" / policy / "trial_01.mp4", project / folder / "1_success.mp4")
    (project / "b").symlink_to("disk")
    before = watch(project, "b", "after 1 trial")
    (project / "disk" / "1_success.mp4").unlink()
    if change == "moved with the run":
        after = watch(project.rename(tmp_path / "moved"), "b", "holds no videos")
    else:
        after = watch(project, "disk", "holds no videos")
    assert len(before) == 2 and after == before


def test_a_sheet_that_is_found_emptied_keeps_its_rollouts(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("trial,success\n1,1\n")
    sources, root = [f"{name}={tmp_path / name}.csv" for name in "ab"], tmp_path / "run"
    before = watched_until("after 1 trial", *sources, root=root)
    (tmp_path / "b.csv").write_text("trial,success\n")
    assert len(before) == 2 and watched_until("holds no rollouts", *sources, root=root) == before


def test_a_sheets_policy_that_is_renamed_beside_a_blank_sheet_counts_once(tmp_path):
    (tmp_path / "a.csv").write_text("trial,success\n1,1\n")
    (tmp_path / "b.csv").write_text("trial,success\n")
    for name in ("old", "act"):
        sources = f"{name}={tmp_path / 'a.csv'}", f"dp={tmp_path / 'b.csv'}"
        [key] = watched_until("Next: Run dp", *sources, root=tmp_path / "run")
        assert f"/{name}/" in key


@pytest.mark.parametrize("has_videos", [False, True])
def test_stated_trials_are_never_paired_with_others(tmp_path, has_videos):
    rows = ["policy,trial,success,video"]
    for n in range(1, 21):
        model, policy, won = ("act", "steady", 1) if n % 2 else ("pi0", "clumsy", 0)
        shutil.copy(EXAMPLES / "demo" / policy / f"trial_{n:02}.mp4", tmp_path / f"{n}.mp4")
        rows.append(f"{model},{n},{won},{f'{n}.mp4' if has_videos else ''}")
    (tmp_path / "t.csv").write_text("\n".join([*rows, ""]))
    keys = watched_until("no answer yet, after 0 trials", tmp_path / "t.csv", root=tmp_path / "run")
    assert len(keys) == 20


def test_a_policy_that_is_renamed_beside_an_empty_folder_never_counts_twice(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    shutil.copy(EXAMPLES / "demo/steady/trial_01.mp4", tmp_path / "a")
    root, empty = tmp_path / "run", f"dp={tmp_path / 'b'}"
    watched_until("trial_01: press", tmp_path / "a", root=root)
    flags = empty, "--prm", "none", "--run-root", root
    with watching(f"act={tmp_path / 'a'}", *flags) as screen:
        screen.wait_for("act, trial_01: press")
        os.write(screen.keyboard, b"s")
        screen.wait_for("labelled a success")
        screen.interrupt()
    with watching(f"other={tmp_path / 'a'}", *flags) as screen:
        screen.wait_for("The run has a label for")
        assert screen.process.wait() == 2
    [result] = prm_judge.open_run(root).results
    assert (result.case.model, result.label) == ("act", "success")


def test_a_deleted_video_is_dropped_while_another_folder_is_still_empty(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    for video in ("trial_01.mp4", "trial_02.mp4"):
        shutil.copy(EXAMPLES / "demo/steady" / video, tmp_path / "a")
    sources = [f"{name}={tmp_path / name}" for name in "ab"]
    with watching(*sources, "--prm", "none", "--run-root", tmp_path / "run") as screen:
        screen.wait_for("trial_01: press")
        (tmp_path / "a" / "trial_01.mp4").unlink()
        screen.wait_for("trial_02: press")
        os.write(screen.keyboard, b"s")
        screen.wait_for("labelled a success")
        screen.interrupt()
    [result] = prm_judge.open_run(tmp_path / "run").results
    assert result.case.case_id.endswith("trial_02")


def test_the_operator_gives_stages_and_a_row_against_the_rubric_loses_nothing(tmp_path):
    def row(model, trial, **marks):
        names = {"case_id": f"{model}{trial}", "model": model, "task": "lift", "trial": trial}
        return names | {"progress": [0, 0.5]} | marks

    def answer(case_id, keys):
        screen.wait_for(f"{case_id}: press the furthest stage (0 none, 1 reach, 2 lift, 3 place)")
        os.write(screen.keyboard, keys.encode())

    sheet, root = tmp_path / "sheet.jsonl", tmp_path / "run"
    write(sheet, [row("a", 0, stage="place", time_to_success=4), row("b", 0), row("a", 1)])
    flags = ("--prm", "recorded", "--stages", "reach,lift,place", "--measure", "time")
    with watching(sheet, *flags, "--max-trials", 3, "--run-root", root) as screen:
        screen.wait_for("a0: labelled a success, stage place, credit 100%, in 4 s")
        answer("b0", "i\x1b" + "rfell 3 timez\x7fs\n" + "\x1b[3~" + "7" + "2")
        screen.wait_for("b0: labelled a failure, stage lift, credit 67%, reason: fell 3 times;")
        answer("a1", "3soon\n7,5\n")
        screen.wait_for("'soon' is not a number of seconds")
        screen.wait_for("a1: labelled a success, stage place, credit 100%, in 7.5 s")

        write(sheet, [row("b", 1, stage="lfit")])
        screen.wait_for("sheet.jsonl:4: stage: 'lfit' is not in the rubric")
        screen.process.send_signal(signal.SIGINT)
        screen.wait_for("To go on")
        assert screen.process.wait() == 130
    assert len(prm_judge.open_run(root).results) == 3
    with watching(sheet, *flags, "--run-root", root) as screen:
        screen.wait_for("'lfit' is not in the rubric")
        write_file(sheet, sheet.read_bytes().replace(b"lfit", b"lift"))
        screen.wait_for("b1: labelled a failure, stage lift")
        write(sheet, [row("a", 2), row("b", 2)])
        answer("a2", "is")
        screen.wait_for("done only with help, stage lift, credit 67%, 1 intervention")
        answer("b2", "r1\n0")
        screen.wait_for("stage none, credit 0%, reason: fell 3 times")
        assert screen.process.wait() == 0
    assert prm_judge.open_run(root).verdicts[0].measure == "time"


def test_a_judge_in_a_worker_loads_before_the_first_rollout(tmp_path):
    manifest, root = tmp_path / "cases.jsonl", tmp_path / "run"
    flags = ("--prm", "recorded", "--case-timeout", 60, "--run-root", root)
    with watching(manifest, *flags, keys=False) as screen:
        screen.wait_for("Watching")
        workers = psutil.Process(screen.process.pid).children()
        for row in trials({"a": 1, "b": 0}, 1):
            write(manifest, [row])
            screen.wait_for(f"{row['case_id']}: the judge sees")
        assert workers and psutil.Process(screen.process.pid).children() == workers


def test_a_dataset_that_is_being_recorded_is_followed_and_so_is_its_page(tmp_path):
    dataset, root = shutil.copytree(LEROBOT, tmp_path / "act"), tmp_path / "run"
    index = dataset / "meta/episodes/chunk-000/file-000.parquet"
    whole = index.read_bytes()
    parquet.write_table(parquet.read_table(index)[:2], index)
    flags = ("--prm", "none", "--no-check-recordings", "--run-root", root)
    with watching(dataset, *flags, keys=False) as screen:
        screen.wait_for("Next:")
        with serving(root) as server, httpx.Client(base_url=server.origin, trust_env=False) as http:
            before = http.get("/version").text
            write_file(index, whole[:100])
            screen.wait_for("Still waiting")
            write_file(index, whole)
            screen.wait_for("Next:")
            assert http.get("/version").text != before and http.get("/").is_success
        assert len(prm_judge.open_run(root).results) == len(EPISODES)


def test_stopping_before_any_rollout_is_clean(tmp_path):
    with watching(tmp_path / "a", "--prm", "none", "--run-root", tmp_path / "run") as screen:
        screen.wait_for("Still waiting")
        screen.process.send_signal(signal.SIGINT)
        assert "Traceback" not in screen.wait_for("To go on")
        assert screen.process.wait() == 130


def test_until_decided_drops_the_beaten_and_leaves_the_rest(tmp_path):
    rows = list(trials({"a": 0.9, "b": 0.5, "c": 0.1}, 200))
    options = {"prm": "recorded", "run_root": tmp_path / "run"}
    run = prm_judge.run(write(tmp_path / "m.jsonl", rows), until_decided=True, **options)
    judged = Counter(result.case.model for result in run.results)
    assert run.verdicts[0].leader == "a"
    assert judged["c"] < judged["b"] == judged["a"] < 100
    assert "run_incomplete" not in warning_codes(run)
    assert max(result.case.trial for result in run.results) > 100
    backwards = prm_judge.run(
        rows[::-1], until_decided=True, prm="recorded", run_root=tmp_path / "backwards"
    )
    assert {r.key for r in backwards.results} == {r.key for r in run.results}
    rest = prm_judge.run(tmp_path / "m.jsonl", **options)
    assert len(rest.results) == 600 and "sequential" not in rest.summary


def test_until_decided_says_when_the_rollouts_run_out_or_do_not_pair(tmp_path):
    manifest = write(tmp_path / "m.jsonl", trials({"a": 0.5, "b": 0.5}, 4))
    flags = ("run", manifest, "--prm", "recorded", "--until-decided", "--output-root", tmp_path)
    assert "the trials have run out" in prmjudge(*flags).stdout
    assert "there is one" in prmjudge(*flags, "--model-filter", "a", status=2).stderr


def test_fields_come_from_a_pattern_and_a_mistyped_one_costs_no_judging(tmp_path):
    for model, seed, step in itertools.product(("act", "pi0"), (0, 1), ("050", "100")):
        folder = tmp_path / "eval" / model / f"Seed{seed}" / f"step_{step}" / "lift"
        folder.mkdir(parents=True)
        shutil.copyfile(AWKWARD_VIDEOS / "plain.mp4", folder / "ep3_success.mp4")
    (tmp_path / "eval" / "act" / "old").mkdir()
    options = {"prm": "none", "instruction": "lift it", "check_recordings": False}
    options |= {"path_pattern": "{model}/seed{seed}/step_{step}", "run_root": tmp_path / "run"}
    with pytest.raises(prm_judge.PrmJudgeError, match="Did you mean step"):
        prm_judge.run(tmp_path / "eval", over="stpe", **options)
    assert not (tmp_path / "run").exists()
    run = prm_judge.run(tmp_path / "eval", over="step", replicate="seed", **options)
    case = run.results[0].case
    assert (case.model, case.task_name, case.trial, case.metadata["step"]) == ("act", "lift", 3, 50)
    assert {row["seeds"] for row in run.summary["trends"]} == {2}
    assert "outside_pattern" in warning_codes(run)
    assert (
        "Did you mean" in prmjudge("report", "--run-root", run.root, "--by", "sed", status=2).stderr
    )

    source = {"manifest": tmp_path / "eval" / "act" / "Seed0", "instruction": "lift it"}
    cases = prm_judge.load_cases(**source, path_pattern="{stage}/{task}/ep{trial}_{end}")
    assert [case.metadata["stage"] for case in cases] == ["step_050", "step_100"]
    assert (cases[0].task_name, cases[0].metadata["end"]) == ("lift", "success")
    for pattern, said in (("run{n}", "does not fit step_050"), ("{a}/{a}", "each once")):
        with pytest.raises(prm_judge.PrmJudgeError, match=said):
            prm_judge.load_cases(**source, path_pattern=pattern)


def test_a_watched_run_follows_its_source(tmp_path):
    def cases():
        return {case["case_id"] for case in read_json(root / "discovery_manifest.json")}

    folder, root = tmp_path / "a", tmp_path / "my run"
    folder.mkdir()
    for name, source in (("one", "plain.mp4"), ("two", "vp9.webm")):
        shutil.copy(
            AWKWARD_VIDEOS / source, (folder / name).with_suffix(source[source.index(".") :])
        )
    manifest = write(
        tmp_path / "b.jsonl",
        [{"case_id": "typo", "task": "lift", "label": 1, "benchmark": "rollouts"}],
    )
    flags = ("--prm", "none", "--instruction", "lift", "--run-root", root)
    with watching(f"a={folder}", f"b={manifest}", *flags, keys=False) as screen:
        screen.wait_for(f"--run-root '{root}'")
        wait_until(lambda: cases() == {"one", "two", "typo"}, 30)
        (folder / "one.mp4").rename(folder / "first.mp4")
        (folder / "two.webm").unlink()
        write_file(manifest, manifest.read_bytes().replace(b"typo", b"right"))
        wait_until(lambda: cases() == {"first", "right"}, 30)


def test_before_any_outcome_watch_asks_for_one(tmp_path):
    rows = [{"case_id": m, "model": m, "task": "lift", "video": "a.mp4"} for m in "ab"]
    run = prm_judge.run(rows, prm="none", run_root=tmp_path, until_decided=True)
    assert (run.verdicts[0].next_step.kind, run.verdicts[0].next_step.count) == ("label", 2)


def test_an_interruption_before_any_trial_says_what_to_do(tmp_path):
    with watching(f"a={tmp_path / 'a'}", "--prm", "none", "--run-root", tmp_path / "run") as screen:
        screen.wait_for("Watching")
        screen.process.send_signal(signal.SIGINT)
        screen.wait_for("Next: run the first trial")
