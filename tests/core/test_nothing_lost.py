"""Whatever happens to its files, a run loses no finished work and overwrites none of the user's."""

import os
import shutil
import subprocess
import sys

import pytest

import prm_judge
from prm_judge import reviews
from prm_judge.schema import Clip, EvalCase
from tests.support import (
    AWKWARD_VIDEOS,
    CORE_ONLY,
    encode_video,
    numbered_frames,
    prmjudge,
    records,
    warning_codes,
    write_jsonl,
)

pytestmark = pytest.mark.slow

ONE_FILE_JUDGE = """
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import ProgressTrace
from {neighbour} import LEVEL

class Flat(BasePRMAdapter):
    def fingerprint(self):
        return "unchanged"

    def predict(self, case, output_dir):
        return ProgressTrace(case.case_id, [LEVEL * {gain}])  # {comment}
"""


@pytest.fixture
def filmed(job):
    """A finished run of two videos, which lie on a disk of their own."""
    (job.folder / "disk").mkdir()
    for name in "ab":
        shutil.copy(AWKWARD_VIDEOS / "plain.mp4", job.folder / "disk" / f"{name}.mp4")
    job.write([{"video": "disk/a.mp4"}, {"video": "disk/b.mp4"}]).run("--no-cache")
    job.forget()
    return job


def labels(job):
    return [result.label for result in prm_judge.open_run(job.root, plugins=CORE_ONLY).results]


def test_a_resume_without_the_videos_keeps_the_scores(filmed):
    before = filmed.results()
    (filmed.folder / "disk").rename(filmed.folder / "unmounted")
    assert "the stored scores stand" in filmed.run("--no-cache").stdout
    assert filmed.results() == before
    (filmed.folder / "unmounted").rename(filmed.folder / "disk")
    filmed.forget()
    assert "stand" not in filmed.run("--no-cache").stdout and not filmed.judged()


def test_a_broken_replacement_is_an_error_and_the_old_score_waits_for_the_old_video(filmed):
    before, video = filmed.results(), filmed.folder / "disk" / "a.mp4"
    video.write_bytes(b"no video")
    for _ in range(2):
        filmed.run("--no-cache", status=1)
        assert "metrics" not in records(filmed.root)["c0"]
    shutil.copy(AWKWARD_VIDEOS / "plain.mp4", video)
    filmed.forget()
    filmed.run("--no-cache")
    assert filmed.results() == before and not filmed.judged()


def test_a_new_instruction_never_gets_the_old_score_for_want_of_its_video(filmed):
    shutil.rmtree(filmed.folder / "disk")
    filmed.write([{"video": "disk/a.mp4", "task": "other"}, {"video": "disk/b.mp4"}])
    filmed.run("--no-cache", status=1)
    assert [row["status"] for row in records(filmed.root).values()] == ["error", "ok"]


@pytest.mark.parametrize("first_release", [False, True])
def test_a_typed_label_stays_with_its_video(filmed, first_release):
    typed = [{"case_id": name, "label": "success"} for name in ("c0", "c1")]
    path, video = write_jsonl(filmed.root / "labels.jsonl", typed), filmed.folder / "disk" / "a.mp4"
    if first_release:
        rows = [row | {"video_digest": None} for row in records(filmed.root).values()]
        write_jsonl(filmed.root / "per_case.jsonl", rows)
    shutil.copy(AWKWARD_VIDEOS / "vfr.mp4", video)
    assert "1 label was given to another video" in filmed.run().stdout
    assert labels(filmed) == [None, "success"]
    with path.open("a") as file:
        file.write('{"case_id": "c0", "label": "failure"}\n')
    filmed.run()
    assert labels(filmed) == ["failure", "success"]
    if not first_release:
        shutil.copy(AWKWARD_VIDEOS / "plain.mp4", video)
        filmed.run()
        assert labels(filmed) == ["success", "success"]


def test_an_episode_keeps_its_digest_while_its_file_grows(tmp_path):
    def digests(numbers):
        codec = ("libx264", "-pix_fmt", "yuv420p", "-qp", "10", "-g", "1")
        video = encode_video(tmp_path / "all.mp4", numbered_frames(numbers), codec=codec)
        clips = (Clip(video, 0, 5), Clip(video, 5, 10))
        return [reviews.video_digest(EvalCase("c", "t", clips={"video": clip})) for clip in clips]

    short, grown, other = digests(range(10)), digests(range(20)), digests([*range(9), 99])
    assert short == grown and short[0] == other[0] and len({*short, other[1]}) == 3


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("per_case.jsonl", lambda content: content[:-200]),
        ("per_case.jsonl", lambda content: content[:200] + content[400:]),
        ("per_case.jsonl", lambda content: content.replace(b'"folder"', b'"f\xf6lder"', 1)),
        ("per_case.jsonl", lambda content: b""),
        ("discovery_manifest.json", lambda content: content[:-50]),
        ("discovery_manifest.json", lambda content: b"[3]"),
        ("run_summary.json", lambda content: b"[]"),
        ("run_summary.json", lambda content: b'{"metrics": {"definitions": [{}, 3]}}'),
        ("journal.jsonl", lambda content: b'[]\n{"folder": 3}\n{"case_'),
    ],
)
def test_a_damaged_file_blocks_neither_report_nor_resume(job, name, damage):
    job.write(3).run("--no-cache")
    before = job.results()
    job.forget()
    for command in (prm_judge.report, lambda *_, **__: job.run("--no-cache")):
        (job.root / name).touch()
        (job.root / name).write_bytes(damage((job.root / name).read_bytes()))
        command(job.root, plugins=CORE_ONLY)
        assert job.results() == before and not job.judged()


def test_a_case_whose_every_record_is_lost_is_counted_and_judged_again(job):
    job.write(3).run("--no-cache")
    job.forget()
    shutil.rmtree(job.root / records(job.root)["c2"]["folder"])
    os.truncate(job.root / "per_case.jsonl", (job.root / "per_case.jsonl").stat().st_size - 200)
    assert {"run_damaged", "run_incomplete"} <= warning_codes(prm_judge.open_run(job.root))
    job.run("--no-cache")
    assert job.judged() == ["c2"]


def test_what_a_kill_left_behind_is_removed(job):
    job.write(1).run()
    killed = (
        "import os, pathlib, sys; from prm_judge.files import atomic_path\n"
        "with atomic_path(pathlib.Path(sys.argv[1])) as path: path.touch(); os._exit(1)"
    )
    folders = [job.root, job.root / records(job.root)["c0"]["folder"], job.folder / "export"]
    for folder in folders:
        subprocess.run([sys.executable, "-c", killed, folder / "left.txt"], check=False)
    left = list(job.folder.rglob("*left.txt"))
    assert len(left) == 3
    os.utime(next(path for path in left if path.parent == folders[2]), (0, 0))
    job.run()
    prmjudge("report", "--run-root", job.root, "--export", folders[2])
    assert not list(job.folder.rglob("*left.txt"))


@pytest.mark.parametrize("name", ["report.md", "metrics.xlsx", "per_case.jsonl"])
def test_the_users_own_files_are_never_overwritten(score, tmp_path, name):
    run, mine = score([1]), tmp_path / "mine"
    mine.mkdir()
    (mine / name).write_text("mine")
    for job in (
        lambda: prm_judge.run(tmp_path / "cases.jsonl", prm="recorded", run_root=mine),
        lambda: prm_judge.check(tmp_path / "cases.jsonl", prm="recorded", run_root=mine),
        lambda: prm_judge.merge([run.root], mine),
        lambda: prm_judge.report(run.root, export=mine),
    ):
        with pytest.raises(prm_judge.PrmJudgeError, match=f"its {name} would be overwritten"):
            job()
    assert [path.read_text() for path in mine.iterdir()] == ["mine"]
    (mine / name).rename(mine / "notes.md")
    assert prm_judge.run(tmp_path / "cases.jsonl", prm="recorded", run_root=mine).scored


def test_an_edited_judge_scores_again_but_a_new_comment_costs_nothing(tmp_path):
    manifest = write_jsonl(tmp_path / "cases.jsonl", [{"case_id": 0, "task": "t", "progress": [0]}])

    def resume(level, gain, comment=""):
        shutil.rmtree(tmp_path / "__pycache__", ignore_errors=True)
        (tmp_path / "level.py").write_text(f"LEVEL = {level}")
        source = ONE_FILE_JUDGE.format(neighbour="level", gain=gain, comment=comment)
        (tmp_path / "flat.py").write_text(source)
        plugins = ["--plugins", tmp_path / "flat.py", CORE_ONLY]
        done = prmjudge("run", "--manifest", manifest, *plugins, "--run-root", tmp_path / "run")
        return records(tmp_path / "run")["0"]["progress_raw"], "already finished" in done.stderr

    assert resume(0.5, 1) == ([0.5], False)
    assert resume(0.5, 2) == ([1.0], False)
    assert resume(0.1, 2) == ([0.2], False)
    assert resume(0.1, 2, "tidied") == ([0.2], True)
