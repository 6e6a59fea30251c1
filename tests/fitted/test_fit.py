"""`fit` and the `fitted` judge, on simulated scenes and a tiny DINOv2 with random weights."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import prm_judge
import prm_judge_embedding
from prm_judge import CaseError, PrmJudgeError
from prm_judge.prm.base import WorkerContext
from prm_judge.prm.checkpoint import resolve_checkpoint
from prm_judge.reviews import Label, add_label
from prm_judge.schema import Clip
from prm_judge.testing import check_judge, simulated_episode
from prm_judge_embedding._fitted.features import CacheOptions, FeatureReader
from prm_judge_embedding._fitted.folder import Fitted
from tests.fitted.scenes import film, manifest, rollout, rollouts
from tests.support import encode_video, prmjudge, warning_codes

pytestmark = pytest.mark.slow
SAMPLE = Path(__file__).parents[1] / "data/fitted_1"
ENCODER = SAMPLE / "encoder"


@pytest.fixture
def fit(tmp_path):
    def fit(rows, **options):
        source = manifest(tmp_path, rows)
        return prm_judge.command("fit", source, out=tmp_path / "judge", encoder=ENCODER, **options)

    return fit


@pytest.fixture
def judge(tmp_path):
    def judge(rows, folder=tmp_path / "judge", **options):
        adapter = new_judge(folder, **options)
        adapter.on_worker_start(WorkerContext(index=0, run_root=tmp_path))
        cases = prm_judge.load_cases(manifest(tmp_path, rows, "judged"))
        return [adapter.predict(case, tmp_path) for case in cases]

    return judge


def new_judge(folder, **options):
    described = prm_judge_embedding.prmjudge_judges()[1]
    return described.factory(described.options(prm_path=str(folder), **options))


def printed(result):
    (command,) = prm_judge_embedding.prmjudge_commands()
    return command.render(result, command.options(out=result.folder))


def chances(traces):
    return [trace.success_probs[-1] for trace in traces]


def flipped(row):
    return row | {"label": "failure" if row["label"] == "success" else "success"}


def test_the_loop_of_run_label_fit_and_refit(tmp_path):
    rows, root = rollouts(tmp_path, 16), tmp_path / "run"
    unwanted = rows[0] | {"case_id": "x"}
    source = manifest(tmp_path, [row | {"label": None} for row in (*rows, unwanted)])
    prm_judge.run(source, prm="none", run_root=root, case_filter=["r", "no such"])
    cases = prm_judge.load_cases(source)
    for case, row in zip(cases[:10], rows, strict=False):
        add_label(root, case, Label(row["label"], "random"))
    flags = ("--run-root", root, "--out", tmp_path / "my judge", "--encoder", ENCODER)
    output = prmjudge("fit", *flags).stdout
    assert "1.00 [0.69, 1.00]" in output
    follow = shlex.split(output.rpartition("Next: prmjudge ")[2])
    prmjudge(*follow)
    results = prm_judge.open_run(root).results
    assert [r.outcome.judge_success for r in results] == [row["label"] == "success" for row in rows]
    assert [r.trace.metadata["held_out"] for r in results] == [True] * 10 + [False] * 6

    add_label(root, cases[10], Label(rows[10]["label"], "chosen"))
    assert "Baseline (earlier fit)" in prmjudge("fit", *flags).stdout
    prmjudge(*follow)
    assert sum(r.trace.metadata["held_out"] for r in prm_judge.open_run(root).results) == 11


def test_a_refit_loads_no_model(fit, tmp_path):
    fit(rollouts(tmp_path))
    call = f"command('fit', 'cases.jsonl', out='again', encoder={str(ENCODER)!r})"
    code = f"import sys, prm_judge; prm_judge.{call}; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)
    for name in ("fitted.json", "heads.safetensors"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "judge" / name).read_bytes()


def test_a_damaged_cache_is_only_a_miss(fit, tmp_path):
    rows, cache = rollouts(tmp_path), tmp_path / "cache"
    before = fit(rows, cache_dir=cache)
    entries = list(cache.rglob("*.safetensors"))
    assert len(entries) == 12
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:100])
    assert fit(rows, cache_dir=cache) == before


def test_keeps_the_contract(fit, tmp_path):
    options = {"prm_path": str(tmp_path / "judge"), "case_fields": {"task_name": "push"}}
    fit(rollouts(tmp_path))
    with pytest.raises(AssertionError, match="it abstains"):
        check_judge("fitted", **options)
    pushes = {"success": (40, 39, 38), "failure": (5, 10, 15)}
    fit(
        [
            rollout(tmp_path, f"push{end}", simulated_episode()[:end], label=label)
            for label, ends in pushes.items()
            for end in ends
        ]
    )
    check_judge("fitted", **options)


def test_the_curve_follows_the_block_and_never_looks_ahead(fit, judge, tmp_path):
    fit(rollouts(tmp_path))
    films = film(True, 50), film(False, 50), film(True, 50, drop_at=6), film(True, 50)[:5]
    won, empty, dropped, cut = judge([rollout(tmp_path, f"n{i}", f) for i, f in enumerate(films)])
    assert won.progress[0] < 0.1 < 0.85 < won.progress[-1]
    assert max(empty.progress) < won.progress[-1] - 0.4
    assert dropped.progress[:6] == won.progress[:6]
    assert dropped.progress[6] < dropped.progress[5] - 0.2
    assert cut.progress == won.progress[:5]
    assert [p >= 0.5 for p in chances([won, empty, dropped])] == [True, False, False]


def test_no_label_of_its_trial_reaches_a_rollout(fit, judge, tmp_path):
    rows = [
        row | {"trial": n // 2, "model": "ab"[n % 2]} for n, row in enumerate(rollouts(tmp_path))
    ]
    renamed = shutil.copy(rows[0]["video"], tmp_path / "renamed.npy")
    probes = [
        rows[0],
        {"case_id": "renamed", "task": "push", "video": str(renamed), "trial": 4},
        rollout(tmp_path, "next_checkpoint", film(True, 70), trial="0"),
        rollout(tmp_path, "other_trial", film(True, 70), trial=99),
    ]
    fit(rows)
    before = judge(probes)
    fit([flipped(rows[0]), *rows[1:]])
    after = judge(probes)
    for old, new in zip(before[:3], after[:3], strict=True):
        assert new.success_probs == pytest.approx(old.success_probs, abs=2e-4)
        assert new.progress == pytest.approx(old.progress, abs=2e-4)
    assert after[3].success_probs != pytest.approx(before[3].success_probs, abs=1e-2)


def test_a_video_is_known_in_another_container(fit, judge, tmp_path):
    rows = rollouts(tmp_path)
    fit(rows)
    video = encode_video(tmp_path / "same.mkv", np.load(rows[0]["video"]), codec=("png",))
    original, copy = judge([rows[0], rows[0] | {"case_id": "copy", "video": str(video)}])
    assert copy.metadata["held_out"]
    assert copy.success_probs == original.success_probs


def test_shuffled_labels_teach_nothing_and_fit_says_so(fit, judge, tmp_path):
    rows, accuracies, admitted = rollouts(tmp_path, 20), [], 0
    for seed in range(6):
        labels = np.random.default_rng(seed).permutation([row["label"] for row in rows])
        result = fit([row | {"label": str(x)} for row, x in zip(rows, labels, strict=True)])
        traces = judge(rows)
        accuracies.append(np.mean((np.array(chances(traces)) >= 0.5) == (labels == "success")))
        assert result.tasks[0].accuracy.value == pytest.approx(accuracies[-1])
        if "beats guessing" in printed(result):
            admitted += 1
            assert [warning.code for warning in traces[0].warnings] == ["fit_unproven"]
    assert np.mean(accuracies) < 0.62
    assert admitted >= 5


def test_a_wrong_label_is_doubted(fit, tmp_path):
    rows = rollouts(tmp_path, 24)
    result = fit([*rows[:3], flipped(rows[3]), *rows[4:]])
    assert [doubt.key.rpartition("/")[2] for doubt in result.tasks[0].doubts] == ["r3"]
    assert "r3: labelled failure" in printed(result)


@pytest.mark.parametrize("marked", [True, False])
def test_a_first_frame_that_gives_the_outcome_away(fit, judge, tmp_path, marked):
    rows = [
        rollout(tmp_path, f"r{n}", film(n % 2, n // 2, mark=marked and n % 2), label=n % 2)
        | {"trial": n // 2}
        for n in range(12)
    ]
    assert ("gives the outcome away" in printed(fit(rows))) == marked
    [trace] = judge(rows[:1])
    assert ("fit_sees_set_up" in [warning.code for warning in trace.warnings]) == marked


def test_tasks_that_cannot_be_fitted_leave_the_others(fit, judge, tmp_path):
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    rows = rollouts(tmp_path)
    rows.append(rows[0] | {"case_id": "broken", "video": str(tmp_path / "broken.mp4")})
    easy = [row | {"label": "success"} for row in rollouts(tmp_path, 4, 20, task="easy")]
    one_trial = rollouts(tmp_path, 4, 30, task="once", trial=1)
    result = fit(rows + easy + one_trial)
    assert [(task.name, task.successes, task.failures) for task in result.tasks] == [("push", 6, 6)]
    assert "easy was not fitted. It has 4 successes, 0 failures" in printed(result)
    assert "one trial" in result.skipped["once"]
    with pytest.raises(CaseError, match="not fitted on the task 'easy'"):
        judge(easy)
    with pytest.raises(PrmJudgeError, match="No task can be fitted"):
        fit(easy)
    assert judge(rows[:1]), "a fit that fails leaves the earlier one"


def test_demonstrations_stand_in_for_successes(fit, judge, tmp_path):
    rows = rollouts(tmp_path)
    demonstrations = [row["video"] for row in rows[1:7:2]]
    result = fit([row | {"reference_videos": demonstrations} for row in rows[::2]])
    assert (result.tasks[0].demonstrations, result.tasks[0].accuracy) == (3, None)
    assert "accuracy is unknown" in printed(result)
    assert [p >= 0.5 for p in chances(judge(rollouts(tmp_path, 2, 40)))] == [False, True]


def test_a_second_camera_that_alone_sees_the_outcome(fit, judge, tmp_path):
    def filmed(rows):
        blind = [
            rollout(tmp_path, f"b{r['case_id']}", film(0, int(r["case_id"][1:]))) for r in rows
        ]
        return [
            row | {"video": main["video"], "wrist_video": row["video"]}
            for row, main in zip(rows, blind, strict=True)
        ]

    (task,) = fit(filmed(rollouts(tmp_path, 16))).tasks
    assert (task.views, task.accuracy.value) == (["video", "wrist_video"], 1)
    assert [p >= 0.5 for p in chances(judge(filmed(rollouts(tmp_path, 4, 40))))] == [0, 1, 0, 1]
    with pytest.raises(CaseError, match="no wrist_video"):
        judge(rollouts(tmp_path, 1))


def test_another_scene_gets_no_verdict(fit, tmp_path):
    fit(rollouts(tmp_path))
    rows = [rollout(tmp_path, f"t{table}", film(True, 60, table=table)) for table in (200, 20)]
    source, folder = manifest(tmp_path, rows), tmp_path / "judge"
    run = prm_judge.run(source, prm="fitted", prm_path=folder, run_root=tmp_path / "run")
    assert [result.outcome.judge_success for result in run.results] == [True, None]
    assert "unlike_fit" in warning_codes(run)


def test_labels_from_a_file_overrule_the_source(fit, tmp_path):
    labels = manifest(tmp_path, [{"case_id": "r0", "label": "success"}], "labels")
    (task,) = fit(rollouts(tmp_path), labels=labels).tasks
    assert (task.successes, task.failures) == (7, 5)
    with pytest.raises(PrmJudgeError, match="has no label for these rollouts"):
        fit(rollouts(tmp_path, 4, 20), labels=labels)


def test_a_source_or_a_run_is_needed(tmp_path):
    assert "--run-root" in prmjudge("fit", "--out", tmp_path, status=2).stderr


def test_format_1_still_judges_on_another_machine(judge, tmp_path):
    moved = shutil.copytree(ENCODER, tmp_path / "elsewhere")
    traces = judge(rollouts(tmp_path, 2, 40), SAMPLE / "judge", encoder=str(moved))
    expected = json.loads((SAMPLE / "expected.json").read_text())
    assert np.allclose([trace.progress for trace in traces], expected, atol=0.03)
    weights = moved / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\0")
    with pytest.raises(PrmJudgeError, match="other weights"):
        new_judge(SAMPLE / "judge", encoder=str(moved)).fingerprint()


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("fitted.json", lambda text: text.replace(b'version": 1', b'version": 3'), "has format 3"),
        ("fitted.json", lambda text: text[:50], "damaged"),
        ("fitted.json", lambda text: text.replace(b"reach", b"x"), "damaged"),
        ("fitted.json", lambda text: b"[]", "damaged"),
        ("heads.safetensors", lambda content: content[:-4] + b"1234", "damaged"),
    ],
)
def test_a_bad_folder_is_refused(tmp_path, name, edit, message):
    folder = shutil.copytree(SAMPLE / "judge", tmp_path / "judge")
    (folder / name).write_bytes(edit((folder / name).read_bytes()))
    with pytest.raises(PrmJudgeError, match=message):
        new_judge(folder)


def test_episodes_of_one_file_each_get_their_own_features(tmp_path):
    with h5py.File(path := tmp_path / "demos.hdf5", "w") as file:
        for name, seed in (("a", 0), ("b", 1)):
            file[name] = np.random.default_rng(seed).integers(0, 255, (4, 32, 32, 3), np.uint8)
    reader = FeatureReader(resolve_checkpoint(str(ENCODER)), CacheOptions(cache_dir=tmp_path))
    clips = [Clip(path, key="a"), Clip(path, key="b"), Clip(path, key="a", transform="flip")]
    assert len({reader.read(clip, [0, 3]).patches.tobytes() for clip in clips}) == 3


def test_the_printed_command_keeps_every_label_and_the_columns(tmp_path):
    rows = rollouts(tmp_path)
    truth = {row["case_id"]: row.pop("label") for row in rows}
    source = manifest(
        tmp_path, [{"Episode": row.pop("case_id"), "progress": [0, 1], **row} for row in rows]
    )
    lines = [f"{name},{label}" for name, label in truth.items()]
    (tmp_path / "ann.csv").write_text("\n".join(["case_id,label", *lines[:6]]))
    (tmp_path / "bob.csv").write_text("\n".join(["case_id,Verdict", *lines[6:]]))
    root = tmp_path / "run"
    prm_judge.run(source, prm="recorded", run_root=root, columns="case_id=Episode")
    prm_judge.report(root, labels=tmp_path / "ann.csv")
    flags = ["--labels", tmp_path / "bob.csv", "--columns", "label=Verdict", "--encoder", ENCODER]
    shown = prmjudge("fit", "--run-root", root, "--out", tmp_path / "judge", *flags).stdout
    command = shlex.split(shown.rpartition("Next: ")[2])
    prmjudge(*command[1:], "--run-root", tmp_path / "again")
    assert {
        r.case.case_id: r.label for r in prm_judge.open_run(tmp_path / "again").results
    } == truth


@pytest.mark.parametrize("renames", range(3))
def test_a_fit_that_is_killed_leaves_a_judge_that_opens(tmp_path, fit, judge, monkeypatch, renames):
    rows = rollouts(tmp_path)
    fit(rows)
    old, other = Fitted.load(tmp_path / "judge"), Fitted.load(fit(rows[:10]).folder)
    replace, done = os.replace, []

    def replace_until_killed(*paths):
        if len(done) == renames:
            raise KeyboardInterrupt
        done.append(replace(*paths))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", replace_until_killed)
        old.save(tmp_path / "judge")
    assert (
        Fitted.load(tmp_path / "judge").tasks[0][0] == (old if renames == 2 else other).tasks[0][0]
    )
    assert len(judge(rows[:1])) == 1
