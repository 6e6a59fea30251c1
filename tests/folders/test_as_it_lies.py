"""Names, frames, counts, words and files as they really lie."""

import json
import shutil

import numpy as np
import pytest
from pyarrow import parquet

import prm_judge
from prm_judge import PrmJudgeError, frames
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import ProgressTrace
from tests.folders.helpers import facts, warning
from tests.folders.scenes import TASK, lerobot_v2, slide
from tests.folders.test_lerobot import DATA_FILE, EPISODES_FILE, FRONT, STARTS, edit_info, rewrite
from tests.folders.write_lerobot_v3 import ROOT
from tests.support import CORE_ONLY, EXAMPLES, encode_video, outside_data, warning_codes

BLACK = np.zeros_like(slide())


class BlockJudge(BasePRMAdapter):
    """Progress is how far the block has come."""

    reads_frame_ranges = True

    def predict(self, case, output_dir):
        seen = frames.read_frames(case.clip(), range(frames.probe(case.clip()).frame_count))
        return ProgressTrace(case.case_id, [np.argmax(f[45, :, 0] > 190) / 96 for f in seen])


@pytest.fixture
def judge(tmp_path_factory):
    def judge(source, **options):
        root = tmp_path_factory.mktemp("run")
        run = prm_judge.run(source, prm=BlockJudge(), run_root=root, plugins=CORE_ONLY, **options)
        assert not run.failed
        return run

    return judge


@pytest.fixture
def dataset(tmp_path):
    return shutil.copytree(ROOT, tmp_path / "eval_act")


def plain(root, **videos):
    for name, video in videos.items():
        encode_video(root / f"{name}.mp4", video)
    return root


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["a1f_success0", "b2e_success0", "c3d_success1"], ["failure", "failure", "success"]),
        (["ep1_succ0", "ep2_is_success=1", "ep3_successFalse"], ["failure", "success", "failure"]),
        (["fail0", "success0", "success1"], ["failure", "success", "success"]),
        (["success0", "success1", "success2"], ["success"] * 3),
    ],
)
def test_a_digit_is_the_outcome_unless_it_counts_the_files(make, names, labels):
    cases = prm_judge.load_cases(make("a", *(f"{n}.mp4" for n in names)), instruction=TASK)
    assert [case.label for case in cases] == labels


@pytest.mark.parametrize(
    ("cameras", "main"),
    [
        ([f"observation_images_{c}_rgb" for c in ("left", "right", "top")], 2),
        (["agentview_image", "agentview_depth", "robot0_eye_in_hand_image"], 0),
        (["cam_left_wrist", "cam_high", "cam_low"], 1),
        (["cam0", "cam1"], 0),
        (["side", "front"], 1),
    ],
)
def test_cameras_in_names_are_views_of_one_rollout(make, cameras, main):
    episodes = ["failure/episode1", "success/episode0"]
    root = make("a", *(f"{episode}_{camera}.mp4" for episode in episodes for camera in cameras))
    cases = prm_judge.load_cases(root, instruction=TASK)
    assert facts(cases, "case_id", "label") == [(e, e.partition("/")[0]) for e in episodes]
    assert cases[0].videos["video"].stem == f"episode1_{cameras[main]}"
    assert not any("depth" in path.name for path in cases[0].videos.values())
    assert len(cases[0].videos) == (3 if "rgb" in cameras[0] else 2 if len(cameras) == 3 else 1)


def test_droid(make, to_report):
    episodes = ["lab/failure/2023-07-07/Fri_10", "lab/success/2023-07-07/Fri_09"]
    files = ["11", "22", "22-stereo", "33"]
    rig = {"wrist_cam_serial": "11", "ext1_cam_serial": 22, "ext2_cam_serial": "33"}
    root = make(
        "droid",
        *(f"{episode}/recordings/MP4/{file}.mp4" for episode in episodes for file in files),
        files={
            f"{e}/metadata_x.json": rig | {"success": "success" in e, "current_task": TASK}
            for e in episodes
        },
    )
    cases = [result.case for result in to_report(root).results]
    assert facts(cases, "task_name", "label") == [(TASK, "failure"), (TASK, "success")]
    assert {view: path.stem for view, path in cases[0].videos.items()} == {
        "video": "22",
        "wrist_video": "11",
    }


def test_numbered_openpi(make, check):
    names = ["rollout_open_drawer_ep000_success.mp4", "rollout_open_drawer_ep001_failure.mp4"]
    found = check(make("a", *names))
    assert facts([one.case for one in found.cases], "task", "trial", "label") == [
        ("open drawer", 0, "success"),
        ("open drawer", 1, "failure"),
    ]
    assert not found.warnings


@pytest.mark.parametrize(("shift", "lost"), [(-2, 2), (2, 0)])
def test_the_shorter_of_length_and_timestamps_decides(dataset, check, shift, lost):
    key = f"videos/{FRONT}/to_timestamp"
    rewrite(dataset / EPISODES_FILE, lambda r: [r[0] | {key: r[0][key] + shift / 30}, *r[1:]])
    found = check(dataset)
    assert found.cases[0].case.clip().end_frame == STARTS[1] - lost
    assert ("length_mismatch" in warning_codes(found)) == bool(lost)


def test_a_video_shorter_or_longer_than_its_episode_is_named(tmp_path, judge):
    run = judge(lerobot_v2(tmp_path, [slide(0), slide(1)[:9], slide(2, 25)]))
    message = warning(run, "length_mismatch").message
    assert "episode_000001" in message and "9 frames, not 20" in message and "25 frames" in message
    assert "episode_000000" not in message


@pytest.mark.slow
@pytest.mark.parametrize("length", [20, 300])
def test_blank_and_foreign_frames_at_either_end_are_left_out(tmp_path, judge, length):
    own, other = slide(0, length), slide(1, length)
    videos = {
        "clean": own,
        "next": [*own, other[0]],
        "previous": [other[-1], other[-1], *own],
        "warming": [*BLACK[:15], *own, BLACK[0]],
    }
    run = judge(root := plain(tmp_path, **videos), instruction=TASK)
    for result in run.results:
        assert result.trace.progress == pytest.approx(run.results[0].trace.progress, abs=0.03)
    assert len(warning(run, "foreign_frames").cases) == 3
    assert "cuts_inside" not in warning_codes(run)
    unchecked = judge(root, instruction=TASK, check_recordings=False, case_filter="next")
    assert unchecked.results[0].trace.progress[-1] < 0.1


@pytest.mark.parametrize("length", [20, 100])
def test_rollouts_end_to_end_are_named(tmp_path, judge, length):
    five = np.concatenate([slide(seed, length) for seed in range(5)])
    cuts = f"{length}, {2 * length}, {3 * length} and {4 * length}"
    with pytest.raises(PrmJudgeError, match=cuts):
        judge(plain(tmp_path / "five", five=five), instruction=TASK)
    run = judge(plain(tmp_path / "two", two=five[: 2 * length]), instruction=TASK)
    assert f"at frame {length})" in warning(run, "cuts_inside").message


def test_an_event_in_the_last_frame_and_a_retreat_are_no_cuts(tmp_path, judge):
    lamp = np.concatenate([slide(), slide()[[-1] * 10]])
    lamp[-1, 70:90, 10:30] = 255
    run = judge(plain(tmp_path, lamp=lamp, back=[*slide(), *slide()[::-1]]), instruction=TASK)
    assert [len(result.trace.progress) for result in run.results] == [40, 30]


def test_a_black_recording_is_no_failure_and_a_frozen_one_is_named(tmp_path, judge):
    frozen = [*slide()[:5], *slide()[[5] * 15]]
    run = judge(root := plain(tmp_path, dark=BLACK, good=slide(), stuck=frozen), instruction=TASK)
    assert [result.case.case_id for result in run.results] == ["good", "stuck"]
    assert "dark" in warning(run, "black_recording").message
    assert warning(run, "frozen_recording").cases == (run.results[1].key,)
    with pytest.raises(PrmJudgeError, match="No rollout is left"):
        judge(root, instruction=TASK, case_filter="dark")


@pytest.mark.slow
def test_sound_recordings_raise_no_alarm(tmp_path):
    held = outside_data("data/rollouts/handover_block")  # a new picture at every tenth frame
    for source in (EXAMPLES / "rollouts/stack_blocks/scripted_clumsy", held):
        found = prm_judge.check(source, prm=BlockJudge(), instruction=TASK, run_root=tmp_path)
        assert found.cases and not found.warnings


def test_a_recorded_curve_exempts_a_video_only_from_a_judge_that_does_not_watch(tmp_path, judge):
    plain(tmp_path, dark=BLACK, good=slide())
    rows = [
        {"case_id": name, "task": TASK, "video": tmp_path / f"{name}.mp4", "progress": [1]}
        for name in ("dark", "good")
    ]
    assert len(judge(rows).results) == 1
    assert len(prm_judge.check(rows, prm="recorded", run_root=tmp_path / "run").cases) == 2


def test_copies_count_once(tmp_path, judge):
    root = plain(tmp_path, t0=slide(0), u=slide(1))
    for number in range(1, 6):
        shutil.copy(root / "t0.mp4", root / f"t{number}.mp4")
    run = judge(root, instruction=TASK)
    assert [result.case.case_id for result in run.results] == ["t0", "u"]
    assert "t5" in warning(run, "same_recording").message


@pytest.mark.parametrize("total", [4, 6])
def test_episodes_missing_from_the_list_are_named(dataset, check, total):
    rewrite(dataset / EPISODES_FILE, lambda rows: rows[:4])
    edit_info(dataset, lambda info: info.update(total_episodes=total))
    assert "also hold episode 4, 5" in warning(check(dataset), "count_mismatch").message


def test_an_interrupted_recording_keeps_its_intact_episodes(dataset, check):
    for file in (dataset / EPISODES_FILE, dataset / DATA_FILE):
        file.with_name("file-001.parquet").write_bytes(file.read_bytes()[:-20])
    found = check(dataset)
    assert len([one for one in found.cases if one.case.label]) == 6
    assert "file-001.parquet" in warning(found, "damaged_files").message


def test_one_damaged_row_or_json_file_blocks_nothing_else(dataset, make, check):
    rewrite(dataset / EPISODES_FILE, lambda rows: [rows[0] | {"length": None}, *rows[1:]])
    beside = make("a", "1.mp4", "2.mp4", files={"1.json": "{"})
    for source, size in ((dataset, 5), (beside, 2)):
        found = check(source, instruction=TASK)
        assert len(found.cases) == size and "damaged_files" in warning_codes(found)


def test_the_text_that_task_index_names_wins(tmp_path):
    [case] = prm_judge.load_cases(lerobot_v2(tmp_path, [slide()], listed_as="test run"))
    assert case.task == TASK


@pytest.mark.parametrize("text", ["test run", "Task 1", "pick_cube", "None", "42"])
def test_an_instruction_that_is_no_sentence_is_noticed(make, check, text):
    root = make("a", "ep1.mp4", files={"ep1.json": {"task": text}})
    assert "--instruction" in warning(check(root), "odd_instruction").message
    assert not check(root, instruction="把方块放进碗里").warnings


def test_wordings_of_one_task_can_be_joined(tmp_path, check):
    tasks = [f"{verb} the cube in the bowl" for verb in ("put", "place", "drop")]
    root = lerobot_v2(tmp_path, [slide(seed) for seed in range(3)], tasks)
    assert "--join-tasks" in warning(check(root), "reworded_task").message
    joined = check(root, join_tasks="cube=bowl")
    assert not joined.warnings
    assert facts([one.case for one in joined.cases], "task_name", "task", "trial") == [
        ("cube", task, trial) for trial, task in enumerate(tasks)
    ]


def test_where_template_and_disk_disagree_the_disk_decides(dataset, tmp_path):
    (dataset / "videos").rename(dataset / "video")
    edit_info(dataset, lambda info: info.update(data_path="{x}"))
    found, whole = (prm_judge.load_cases(root) for root in (dataset, ROOT))
    assert [(c.clip().path.name, c.clip().start_frame, c.label) for c in found] == [
        (c.clip().path.name, c.clip().start_frame, c.label) for c in whole
    ]
    shutil.copytree(dataset / "video", dataset / "video_old")
    assert not any(case.videos for case in prm_judge.load_cases(dataset))
    template = "videos/chunk-{chunk_index:03d}/{video_key}/episode_{episode_index:06d}.mp4"
    assert prm_judge.load_cases(lerobot_v2(tmp_path / "v2", [slide()], video_path=template))


def write_scores(dataset, signals, episodes=range(6), **origin):
    table = parquet.read_table(
        dataset / DATA_FILE, columns=["index", "episode_index", "frame_index"]
    )
    table = table.filter(np.isin(table["episode_index"], episodes))
    for name in signals:
        values = np.asarray(table["frame_index"]) / 2
        table = table.append_column(name, [np.where(values == 0.5, np.nan, values)])
    (dataset / "scores").mkdir(exist_ok=True)
    info = {b"lerobot.scores.info": json.dumps({"signals": signals})}
    info[b"lerobot.scores.dataset"] = json.dumps(origin)
    parquet.write_table(table.replace_schema_metadata(info), dataset / "scores/sarm.parquet")


def test_lerobots_scores_are_recorded_curves(dataset, tmp_path):
    good = {"greater_is_better": True, "bounds": [0, 10]}
    write_scores(
        dataset, {"sarm.progress": good, "sarm.stage": {"greater_is_better": None}}, [0, 2]
    )
    options = {"prm": "recorded", "plugins": CORE_ONLY, "run_root": tmp_path / "run"}
    run = prm_judge.run(dataset, scores="sarm", **options)
    assert [result.case.case_id[-1] for result in run.scored] == ["0", "2"]
    assert run.scored[0].trace.progress[:3] == [0, 0.1, 0.15]
    assert run.scored[0].trace.timestamps[:2] == pytest.approx([0, 2 / 30], abs=1e-5)
    assert "episode_000001" in warning(run, "unscored_episodes").message
    write_scores(dataset, {"sarm.dense_progress": good, "sarm.sparse_progress": good})
    assert prm_judge.load_cases(dataset, scores="sarm:dense_progress")[0].progress
    for choice, cause in (("sarm", "sarm.dense_progress and"), ("other", "It has sarm")):
        with pytest.raises(PrmJudgeError, match=cause):
            prm_judge.load_cases(dataset, scores=choice)
