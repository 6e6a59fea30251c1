"""`prmjudge serve SOURCES`, through its requests and the files that it leaves."""

import os
import shlex
import shutil
import signal
import subprocess
import threading

import numpy as np
import psutil
import pytest

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge._store.lock import held
from prm_judge.reviews import Label, add_label
from tests.fitted.scenes import film
from tests.review.site import Site
from tests.serve.served import ENCODER, NO_LEARNER, TRIALS, Served, is_success, make_folders
from tests.support import (
    EXAMPLES,
    PRMJUDGE,
    encode_video,
    is_alive,
    prmjudge,
    read_json,
    wait_until,
)

pytestmark = pytest.mark.slow
SOURCES = ("eval/steady", "eval/clumsy")


def labelled_on_disk(site):
    return sum(policy["labelled"] for policy in site.verdict_on_disk()["policies"])


def test_the_count_is_the_verdicts_and_the_files_follow(project):
    with Served(project, *SOURCES, *NO_LEARNER) as site:
        assert site.post("progress") == {"is_ready": False}
        site.post("start/confirm")
        # Past a skipped rollout, labels are no random sample, and so decide nothing.
        skipped = site.post("label/next")
        site.post("label/next", skip=skipped["id"])
        site.label(19)
        left = site.post("progress")
        assert not left["is_enough"] and left["is_all"]
        site.wait_for("files", "done")
        assert left["left"] == site.verdict_on_disk()["next_count"] == 2 * TRIALS - 19

        unlabelled = next(r.case for r in prm_judge.open_run(site.root).results if not r.label)
        row = unlabelled.model, unlabelled.case_id, is_success(unlabelled.model, unlabelled.trial)
        (site.root / "labels.csv").write_text("policy,case_id,label\n{},{},{}\n".format(*row))
        wait_until(lambda: labelled_on_disk(site) == 20)

        site.post("label", id=skipped["id"], label=site.truth(skipped["id"]))
        assert site.post("progress")["is_enough"]
        printed = site.stop(signal.SIGINT)
        assert site.process.returncode == 0
        assert site.verdict_on_disk()["leader"] == "steady"
        assert site.verdict_on_disk()["sentence"] in printed


def test_the_same_sources_find_their_run_and_a_further_policy_joins_it(project):
    with Served(project, *SOURCES, "--stages", "reach,push", *NO_LEARNER) as first:
        first.post("start/confirm", stages="reach, grip, push")
        first.label(3)
        assert "give the same command again" in first.stop(signal.SIGINT)
    moved = project / "moved"
    shutil.copytree(project / "eval", moved / "eval")
    with Served(
        moved, "./eval/clumsy/", "eval/steady", "--stages", "reach,push", *NO_LEARNER
    ) as site:
        assert site.root == moved / "eval/results/steady+clumsy"
        assert site.http.get("/").headers["location"] == "label"
        assert site.post("progress")["labelled"] == 3
        assert site.post("start")["run"]["stages"] == "reach,grip,push"
    make_folders(moved / "eval", ["late"], 2)
    with Served(moved, *SOURCES, "eval/late", *NO_LEARNER) as wider:
        assert wider.root == site.root and wider.http.get("/").headers["location"] == "start"
        assert wider.post("start")["run"]["summary"] == "30 rollouts, of which 3 have a label."
    with Served(moved, "eval/steady", "eval/late", *NO_LEARNER) as other:
        assert other.root != site.root and "are in eval/results/steady+clumsy" in other.log


def test_subfolders_of_several_sources_are_tasks_without_asking(project):
    shutil.copytree(project / "eval", project / "act")
    shutil.copytree(project / "eval", project / "pi0")
    with Served(project, "act", "pi0", *NO_LEARNER) as site:
        asked = site.post("start")
    assert asked["question"] is None
    assert [group["title"] for group in asked["run"]["groups"]] == [
        "2 policies",
        "2 tasks",
        "1 camera",
    ]


def test_a_judge_that_fails_says_so_and_the_labelling_goes_on(project):
    with Served(project, *SOURCES, "--encoder", project / "no_such_folder") as site:
        site.post("start/confirm")
        assert "no_such_folder" in site.wait_for("judge", "failed")["detail"]
        site.label(2)
        progress = site.post("progress")
        assert progress["labelled"] == 2 and progress["jobs"][0]["state"] == "failed"
        assert str(project) not in str(progress)


def test_jobs_end_with_the_server_and_a_restart_keeps_the_scores(project):
    with Served(project, *SOURCES, "--encoder", ENCODER) as site:
        site.post("start/confirm")
        site.label(10)
        site.wait_for("judge", "done")
        saved = shlex.split(site.post("verdict/judge")["command"])[-1]
        children = psutil.Process(site.process.pid).children(recursive=True)
        assert children
    wait_until(lambda: not any(is_alive(child.pid) for child in children))
    with site:
        assert len(prm_judge.open_run(site.root).scored) == 2 * TRIALS
        wait_until(lambda: psutil.Process(site.process.pid).children())
        for child in psutil.Process(site.process.pid).children():
            child.kill()
        assert "ended with status -9" in site.wait_for("judge", "failed")["detail"]
    (site.root / "own_judge/heads.safetensors").write_bytes(b"cut short")
    with site:
        assert site.post("progress")["labelled"] == 10
        site.wait_for("judge", "done")
        assert len(prm_judge.open_run(site.root).scored) == 2 * TRIALS
    flags = ("--prm-path", saved, "--encoder", ENCODER, "--run-root", "next")
    with Served(project, "eval/steady", *flags, "--instruction", "another task") as site:
        site.post("start/confirm")
        assert "fits none of these" in site.wait_for("judge", "waiting")["text"]


def test_tiles_are_asked_about_before_there_is_a_run(tmp_path):
    videos = sorted(EXAMPLES.glob("rollouts/stack_blocks/*/trial_?.mp4"))[:6]
    tiles = [np.array(prm_judge.frames.read_frames(video, range(20))) for video in videos]
    grid = np.concatenate([np.concatenate(tiles[n : n + 3], axis=2) for n in (0, 3)], axis=1)
    encode_video(tmp_path / "act/all.mp4", grid)
    with Served(tmp_path, "act", *NO_LEARNER) as site:
        asked = site.post("start")
        assert asked["run"] is None and "3×2 tiles" in asked["question"]["text"]
        assert "Answer the question" in site.post("start/confirm", 400)
        run = site.post("start/answer", reading="Each part is a rollout")["run"]
        assert run["summary"].startswith("6 rollouts")
        site.post("label", id=site.post("label/next")["id"], label="success")
        assert "1 labelled rollout" in site.post("start/undo", 400, name="split")
        assert site.post("start/undo", name="split")["run"] is None
        assert "can't set" in site.post("start/undo", 400, name="plugins")
        site.stop(signal.SIGINT)
        assert "question is still open" in site.log and site.process.returncode == 0


def test_another_judges_scores_are_never_replaced(project):
    flags = ("--run-root", project / "run", "--port", "0")
    prmjudge("run", EXAMPLES / "cases.jsonl", "--prm", "recorded", *flags[:2])
    before = (project / "run/per_case.jsonl").read_bytes()
    refusal = prmjudge("serve", project / "eval/steady", *flags, status=2).stderr
    assert "--run-root alone" in refusal
    assert "--stages takes sources" in prmjudge("serve", *flags, "--stages=a,b", status=2).stderr
    assert "Name the rollouts" in prmjudge("serve", "--port", "0", status=2).stderr
    assert (project / "run/per_case.jsonl").read_bytes() == before


def test_a_fitted_judge_gives_way_only_if_it_is_named_and_settings_stay(project):
    sources, root = [project / source for source in SOURCES], project / "run"
    run = prm_judge.run(sources, prm="none", run_root=root)
    for result in run.results[::2]:
        outcome = is_success(result.case.model, result.case.trial)
        add_label(root, result.case, Label("success" if outcome else "failure"))
    prm_judge.fit(run_root=root, out=project / "judge", encoder=ENCODER)
    prm_judge.run(sources, prm="fitted", prm_path=project / "judge", run_root=root, margin=0.3)
    refusal = prmjudge("serve", *sources, "--run-root", root, "--port", "0", status=2).stderr
    assert f"--prm-path {project / 'judge'}" in refusal
    with Served(
        project, *sources, "--run-root", root, "--prm-path", "judge", "--encoder", ENCODER
    ) as site:
        site.post("start/confirm")
        site.wait_for("judge", "done")
    run = prm_judge.open_run(root)
    assert run.params["prm_path"] == str(root / "own_judge") and len(run.scored) == 2 * TRIALS
    assert (run.params["margin"], run.params["success_source"]) == (0.3, "judge")


def test_a_new_question_is_asked_and_an_answered_one_is_not(project):
    (project / "eval/clumsy").rename(project / "clumsy")
    with Served(project, "eval", *NO_LEARNER) as site:
        site.post("start/confirm")
    (project / "clumsy").rename(project / "eval/clumsy")
    with site:
        assert site.http.get("/").headers["location"] == "start"
        assert site.post("start/answer", reading="Tasks of one policy")["question"] is None
        site.post("start/confirm")
    with site:
        assert site.http.get("/").headers["location"] == "label"
        assert list(site.post("start")["answered"]) == ["path_pattern"]
        assert site.post("start/undo", name="path_pattern")["question"]


def test_policies_may_be_the_inner_folders(project):
    for task in ("push", "pull"):
        shutil.copytree(project / "eval", project / "all" / task)
    with Served(project, "all", *NO_LEARNER) as site:
        _, outer, inner = site.post("start")["question"]["readings"]
        assert (outer, inner) == ("pull and push", "clumsy and steady")
        groups = site.post("start/answer", reading=inner)["run"]["groups"]
    names = [[card["name"] for card in group["cards"]] for group in groups[:2]]
    assert names == [["clumsy", "steady"], ["pull", "push"]]


def test_a_broken_video_is_named_and_counts_as_no_failure(tmp_path):
    make_folders(tmp_path / "eval", trials=5)
    for policy in ("steady", "clumsy"):
        (tmp_path / "eval" / policy / "5.mp4").write_bytes(b"")
    with Served(tmp_path, *SOURCES, "--encoder", ENCODER) as site:
        assert "steady/5.mp4" in site.post("start")["run"]["warnings"][0]
        site.post("start/confirm")
        assert site.post("progress")["left"] == 10
        assert "This run has no judge" in site.post("verdict")["verdicts"][0]["basis"]
        site.label(10)
        site.wait_for("judge", "done")
        shown = site.post("verdict")
    assert shown["is_enough"] and not shown["can_label"] and "5.mp4" in shown["failures"][0]
    assert [row[1].split()[0] for row in shown["verdicts"][0]["table"][1:]] == ["100%", "20%"]


def test_a_task_that_only_one_policy_has_is_not_named(project):
    for policy in ("steady", "clumsy"):
        (project / policy).mkdir()
        (project / "eval" / policy).rename(project / policy / f"{policy}_final")
    with Served(project, "steady", "clumsy", *NO_LEARNER) as site:
        assert not any(site.post("label/next")["tasks"])


def test_a_run_that_watch_has_only_begun_is_served(tmp_path):
    (tmp_path / "act").mkdir()
    root = tmp_path / "run"
    command = [PRMJUDGE, "watch", tmp_path / "act", "--prm", "none", "--run-root", root]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as watch:
        try:
            wait_until((root / "discovery_manifest.json").exists)
            with Site(root) as site:
                assert site.http.get("/report.html").status_code == 200
                assert site.post("label/next")["id"] is None
                encode_video(tmp_path / "act/0.mp4", film(True, 0))
                wait_until(lambda: site.post("label/next")["id"])
        finally:
            watch.kill()
    with Served(tmp_path, tmp_path / "act", "--run-root", root, *NO_LEARNER):
        assert read_json(root / "run_params.json")["sequential"]["order"] == "arrival"


def test_a_command_waits_for_a_brief_writer(project):
    root = prm_judge.run(project / "eval/steady", prm="none", run_root=project / "run").root
    with held(root, briefly=True):
        (root / "run_summary.json").unlink()
        (being_written := root / f".prmjudge-{os.getpid()}-001.fitted.json").touch()
        report = threading.Thread(target=prm_judge.report, args=[root])
        report.start()
        report.join(0.5)
        assert report.is_alive()
    report.join()
    assert read_json(root / "run_summary.json")["total_cases"] == TRIALS and being_written.exists()


def test_only_a_judge_that_reads_an_instruction_needs_one(project):
    source, options = project / "eval/steady", {"prm": "none", "run_root": project / "run"}
    (project / "sheet.csv").write_text("video,policy\neval/steady/0.mp4,a\neval/clumsy/0.mp4,b\n")
    for one in (source, project / "sheet.csv"):
        assert {(case.task, case.task_name) for case in prm_judge.load_cases(one)} == {
            ("", "default")
        }
        assert (
            "holds no instruction"
            in prm_judge.check(one, prm="embedding", run_root=project / "dry").problems[0]
        )
    run = prm_judge.run(source, **options)
    add_label(run.root, run.results[0].case, Label("success"))
    with pytest.raises(PrmJudgeError, match="--join-tasks default"):
        prm_judge.run(source, instruction="push", **options)
    again = prm_judge.run(source, instruction="push", join_tasks="default", **options)
    assert (again.results[0].label, again.results[0].case.task) == ("success", "push")
