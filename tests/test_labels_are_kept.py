"""No command loses a label, or takes the judge's call for one."""

import csv
import errno
import fcntl
import shutil

import numpy as np
import pytest

import prm_judge
from prm_judge.reviews import Label, add_label
from tests.folders.scenes import TASK, slide
from tests.folders.test_as_it_lies import BlockJudge
from tests.stats.runs import QUIET, judged, policy, warning
from tests.support import encode_video, prmjudge, warning_codes


def sheet(path, **labels):
    path.parent.mkdir(exist_ok=True)
    rows = [f"a-stack-{name[1:]},{label}" for name, label in labels.items()]
    path.write_text("\n".join(["case_id,label", *rows]))
    return path


def labels_of(root):
    return [result.label for result in prm_judge.open_run(root).results]


def report(root, *flags, status=0):
    return prmjudge("report", "--run-root", root, "--plugins", *QUIET, *flags, status=status)


@pytest.fixture
def root(tmp_path):
    return judged(tmp_path, policy("a", [1, 1, 0.3])).root


@pytest.mark.slow
@pytest.mark.parametrize("calls", ["in turn", "at once", "flag twice"])
def test_each_file_of_labels_replaces_only_its_own(root, tmp_path, calls):
    ann = sheet(tmp_path / "ann/labels.csv", n0="failure", n1="failure")
    bob = sheet(tmp_path / "bob/labels.csv", n2="success")
    if calls == "in turn":
        report(root, "--labels", ann)
    report(root, "--labels", *{"in turn": [], "at once": [ann]}.get(calls, [ann, "--labels"]), bob)
    assert labels_of(root) == ["failure", "failure", "success"]
    report(root, "--labels", sheet(ann, n0="success"))
    assert labels_of(root) == ["success", None, "success"]


@pytest.mark.slow
def test_two_files_that_differ_are_two_reviewers(root, tmp_path):
    report(root, "--labels", sheet(tmp_path / "ann.csv", n0="success"))
    report(root, "--labels", sheet(tmp_path / "bob.csv", n0="failure"))
    run = prm_judge.open_run(root)
    assert run.results[0].label == "failure" and warning(run, "reviewers_disagree").cases


@pytest.mark.slow
def test_a_source_may_follow_the_labels(root, tmp_path):
    ann = sheet(tmp_path / "ann.csv", n0="failure")
    prmjudge(
        "run", "--labels", ann, tmp_path / "cases.jsonl", "--prm", "none", "--run-root", root / "2"
    )
    assert labels_of(root / "2") == ["failure", None, None]


def test_stopping_early_keeps_the_labels_of_unjudged_rollouts(tmp_path):
    cases = policy("a", [1] * 100, trials=True) + policy("b", [0.3] * 100, trials=True)
    rows = [f"{row['case_id']},{row['model'] == 'a'}" for row in cases]
    (tmp_path / "all.csv").write_text("\n".join(["case_id,success", *rows]))
    early = judged(tmp_path, cases, until_decided=True, labels=tmp_path / "all.csv")
    assert len(early.results) < 40 and not early.warnings
    (tmp_path / "all.csv").unlink()
    assert [result.label for result in judged(tmp_path, cases).results] == ["success"] * 100 + [
        "failure"
    ] * 100


@pytest.mark.slow
def test_an_export_never_replaces_labels(root, tmp_path):
    ann, earlier = sheet(tmp_path / "ann.csv", n0="failure"), tmp_path / "export.csv"
    before = ann.read_text()
    for flag in ("--to", "--curves"):
        done = prmjudge("export", "--run-root", root, flag, ann, status=2)
        assert "holds labels" in done.stderr and ann.read_text() == before
    (own_names := tmp_path / "own.csv").write_text("episode,verdict\n1,yes")
    prmjudge("export", "--run-root", root, "--to", own_names, status=2)
    report(root, "--labels", ann)
    for _ in range(2):
        prm_judge.export(root, to=earlier)
    earlier.write_text(earlier.read_text().replace("ok,,,", "ok,,success,", 1))
    with pytest.raises(prm_judge.PrmJudgeError, match="holds labels"):
        prm_judge.export(root, to=earlier)


@pytest.mark.slow
def test_an_exports_success_is_no_label(root, tmp_path):
    prm_judge.export(root, to=(path := tmp_path / "export.csv"))
    path.write_text(path.read_text().replace(",label,", ",mine,").replace("ok,,,", "ok,,no,", 1))
    assert "--columns label=COLUMN" in report(root, "--labels", path, status=2).stderr
    report(root, "--labels", path, "--columns", "label=mine")
    assert labels_of(root) == ["failure", None, None]


def test_an_unfair_trial_is_exported_with_its_reason(root, tmp_path):
    add_label(root, prm_judge.open_run(root).results[0].case, Label("unfair", reason="cable"))
    prm_judge.export(root, to=tmp_path / "export.csv")
    with open(tmp_path / "export.csv", encoding="utf-8-sig") as file:
        rows = {row["case_id"]: row for row in csv.DictReader(file)}
    assert len(rows) == 3
    assert [rows["a-stack-0"][key] for key in ("label", "success", "reason")] == [
        "unfair",
        "",
        "cable",
    ]


def test_labels_outlast_the_trimming_of_blank_frames(tmp_path):
    pictures = slide()
    video = encode_video(tmp_path / "in/a.mp4", [*np.zeros_like(pictures[:2]), *pictures])
    options = {"instruction": TASK, "run_root": tmp_path / "run", "plugins": QUIET}
    [result] = prm_judge.run(video.parent, prm="none", **options).results
    add_label(tmp_path / "run", result.case, Label("success"))
    run = prm_judge.run(video.parent, prm=BlockJudge(), **options)
    assert warning_codes(run) == {"foreign_frames"} and run.results[0].label == "success"
    shutil.copy(encode_video(tmp_path / "other.mp4", slide(1)), video)
    assert "labels_outdated" in warning_codes(
        prm_judge.run(video.parent, prm=BlockJudge(), **options)
    )


def test_labels_and_merges_need_no_file_locks(root, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "no locks here")

    monkeypatch.setattr(fcntl, "flock", refuse)
    add_label(root, prm_judge.open_run(root).results[0].case, Label("failure"))
    merged = prm_judge.merge([root], tmp_path / "merged", plugins=QUIET)
    assert merged.results[0].label == "failure"


@pytest.mark.slow
def test_a_merge_keeps_a_shards_corrected_labels(tmp_path):
    cases, file = policy("a", [1, 1]), sheet(tmp_path / "all.csv", n0="success", n1="success")
    shards = [
        judged(tmp_path / str(n), cases, num_shards=2, shard_index=n, labels=file).root
        for n in (0, 1)
    ]
    report(shards[0], "--labels", sheet(file, n0="failure", n1="success"))
    prm_judge.merge(shards, tmp_path / "merged", plugins=QUIET)
    assert labels_of(tmp_path / "merged") == ["failure", "success"]


def test_a_typo_is_named_before_the_run_can_stop_early(tmp_path):
    cases = policy("a", [1] * 30, trials=True) + policy("b", [0.3] * 30, trials=True)
    file = sheet(tmp_path / "all.csv", **{f"n{n}": "sucess" if n else "success" for n in range(30)})
    with pytest.raises(prm_judge.PrmJudgeError, match=r"'sucess' \(29\)"):
        judged(tmp_path, cases, until_decided=True, labels=file)


@pytest.mark.slow
@pytest.mark.parametrize("edit", [(",label,", ",mine,"), ("ok,,success,", "ok,,failure,")])
def test_an_edited_export_is_not_replaced(root, tmp_path, edit):
    report(root, "--labels", sheet(tmp_path / "ann.csv", n0="success"))
    prm_judge.export(root, to=(path := tmp_path / "export.csv"))
    path.write_text(path.read_text().replace(*edit))
    with pytest.raises(prm_judge.PrmJudgeError, match="holds labels"):
        prm_judge.export(root, to=path)
