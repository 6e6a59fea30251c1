import itertools
import json
import random
import shutil

import pyarrow as pa
import pytest
from pyarrow import parquet

import prm_judge
from prm_judge import PrmJudgeError, frames
from tests.folders.helpers import ENVIRONMENT, WITH_FRAME_JUDGE, cases_of, facts, warning
from tests.folders.write_lerobot_v3 import EPISODES, ROOT, WRIST_OFFSET
from tests.support import (
    encode_video,
    frame_number,
    numbered_frames,
    outside_data,
    prmjudge,
    read_jsonl,
    records,
    warning_codes,
    write_jsonl,
)

FRONT, WRIST = "observation.images.front", "observation.images.wrist"
EPISODES_FILE = "meta/episodes/chunk-000/file-000.parquet"
DATA_FILE = "data/chunk-000/file-000.parquet"
STARTS = [0, *itertools.accumulate(length for length, _, _ in EPISODES)]


@pytest.fixture
def dataset(tmp_path):
    return shutil.copytree(ROOT, tmp_path / "eval_act")


def rewrite(file, change):
    rows = parquet.read_table(file).to_pylist()
    parquet.write_table(pa.Table.from_pylist(change(rows)), file)


def edit_info(dataset, change):
    info = json.loads((dataset / "meta/info.json").read_text())
    change(info)
    (dataset / "meta/info.json").write_text(json.dumps(info))


def test_each_v3_episode_is_exactly_its_own_frames_on_both_cameras(to_report):
    run = to_report(ROOT)
    for result, (start, end) in zip(run.results, itertools.pairwise(STARTS), strict=True):
        assert result.trace.metadata["seen"] == {
            "video": list(range(start, end)),
            "wrist_video": list(range(start + WRIST_OFFSET, end + WRIST_OFFSET)),
        }
        assert result.trace.timestamps == pytest.approx(
            [frame / 30 for frame in range(end - start)], abs=1e-4
        )
    cases = cases_of(run)
    assert facts(cases, "task", "label") == [
        (task, "success" if successes else "failure") for _, task, successes in EPISODES
    ]
    assert [case.trial for case in cases] == [0, 1, 0, 1, 2, 2]
    assert {case.metadata["label_source"] for case in cases} == {"next.success"}
    # What makes this dataset a hard one:
    assert frames.probe(cases[0].clip()).codec == "av1"
    assert any(c.clip().start_frame != c.clip("wrist_video").start_frame for c in cases)
    assert any(c.clip().path.name != c.clip("wrist_video").path.name for c in cases)


@pytest.mark.slow
def test_the_dry_runs_manifest_can_be_edited_and_run(tmp_path):
    common = [*WITH_FRAME_JUDGE, "no:report_html", "--run-root", tmp_path / "run"]
    done = prmjudge(
        "run", "--manifest", ROOT.name, "--dry-run", *common, cwd=ROOT.parent, env=ENVIRONMENT
    )
    assert "6 rollouts of 1 policy" in done.stderr and "a LeRobot v3.0 dataset" in done.stderr
    assert "Views: video=front, wrist_video=wrist." in done.stderr
    manifest = tmp_path / "run" / "cases.jsonl"
    write_jsonl(manifest, [read_jsonl(manifest)[3] | {"label": "success"}])
    prmjudge("run", "--manifest", manifest, *common, env=ENVIRONMENT)
    [record] = records(tmp_path / "run").values()
    assert record["label"] == "success"
    assert record["trace"]["metadata"]["seen"]["video"] == list(range(STARTS[3], STARTS[4]))


def test_fifty_episodes_with_drifting_offsets_never_leak_a_neighbours_frame(dataset):
    chance = random.Random(0)
    lengths = [chance.randint(2, 9) for _ in range(50)]
    video = dataset / f"videos/{FRONT}/chunk-000/file-000.mp4"
    encode_video(video, numbered_frames(range(sum(lengths))), fps=30)
    edit_info(dataset, lambda info: [info["features"].pop(k) for k in (WRIST, "next.success")])
    rewrite(dataset / DATA_FILE, lambda rows: [row | {"next.success": None} for row in rows])
    offsets = [0, *itertools.accumulate(length / 30 for length in lengths)]
    offsets = [offset + chance.choice([-1e-9, 1e-9, -1e-4, 1e-4]) for offset in offsets]

    def fifty(rows):
        return [
            rows[0]
            | {"episode_index": index, "length": length}
            | {f"videos/{FRONT}/from_timestamp": offsets[index]}
            | {f"videos/{FRONT}/to_timestamp": offsets[index + 1]}
            for index, length in enumerate(lengths)
        ]

    rewrite(dataset / EPISODES_FILE, fifty)
    starts = [0, *itertools.accumulate(lengths)]
    cases = prm_judge.load_cases(dataset)
    assert [(c.clip().start_frame, c.clip().end_frame) for c in cases] == [
        *itertools.pairwise(starts)
    ]
    ends = frames.read_frames(cases[-2].clip(), [0, lengths[-2] - 1])
    assert [frame_number(frame) for frame in ends] == [starts[-3], starts[-2] - 1]
    assert {case.label for case in cases} == {None}  # next.done is no outcome


def test_episodes_listed_in_several_files_are_all_read(dataset):
    table = parquet.read_table(dataset / EPISODES_FILE)
    (dataset / "meta/episodes/chunk-001").mkdir()
    parquet.write_table(table[:2], dataset / "meta/episodes/chunk-001/file-000.parquet")
    parquet.write_table(table[2:], dataset / EPISODES_FILE)
    assert [c.case_id for c in prm_judge.load_cases(dataset)] == [
        f"episode_00000{index}" for index in range(6)
    ]


@pytest.mark.parametrize("column", ["__index_level_0__", "task"])
def test_an_episode_of_two_tasks_has_them_in_the_order_of_its_frames(dataset, column):
    texts = [EPISODES[0][1], EPISODES[2][1]]
    parquet.write_table(
        pa.table({"task_index": [0, 1], column: texts}), dataset / "meta/tasks.parquet"
    )
    rewrite(dataset / EPISODES_FILE, lambda rows: [rows[0] | {"tasks": texts}, *rows[1:]])
    rewrite(dataset / DATA_FILE, lambda rows: [rows[0] | {"task_index": 1}, *rows[1:]])
    assert prm_judge.load_cases(dataset)[0].task == "open the drawer, then put the cube in the bowl"


def test_success_stored_as_lists_of_one_is_the_same_label(dataset):
    rewrite(
        dataset / DATA_FILE, lambda rows: [r | {"next.success": [r["next.success"]]} for r in rows]
    )
    labels = [facts(prm_judge.load_cases(folder), "label") for folder in (dataset, ROOT)]
    assert labels[0] == labels[1]


def test_without_its_data_files_a_dataset_has_no_labels_rather_than_failures(dataset, check):
    shutil.rmtree(dataset / "data")
    found = check(dataset)
    assert {case.case.label for case in found.cases} == {None}
    assert len(warning(found, "missing_labels").cases) == 6


def test_a_wrist_camera_never_stands_in_for_a_missing_main_one(make, check):
    videos = [f"videos/chunk-000/{WRIST}/episode_00000{n}.mp4" for n in (0, 1)]
    root = make("v2", *videos, f"videos/chunk-000/{FRONT}/episode_000000.mp4")
    shutil.copytree(outside_data("data/lerobot/v2.1_cube_to_bowl_5/meta"), root / "meta")
    found = check(root)
    assert [case.case.case_id for case in found.cases] == ["episode_000000"]
    assert "episode_000001" in warning(found, "missing_camera").message
    assert "only 2 of the 5 episodes" in warning(found, "partial_videos").message


def test_real_v2_metadata(make, to_report):
    videos = [
        f"videos/chunk-000/{c}/episode_00000{n}.mp4" for c in (FRONT, WRIST) for n in range(5)
    ]
    root = make("cube", *videos)
    shutil.copytree(outside_data("data/lerobot/v2.1_cube_to_bowl_5/meta"), root / "meta")
    run = to_report(root)
    cases = cases_of(run)
    assert facts(cases, "model", "task", "label", "trial") == [
        ("cube", "cube into yellow bowl", None, trial) for trial in range(5)
    ]
    assert cases[4].videos == {"video": root / videos[4], "wrist_video": root / videos[9]}
    assert "partial_videos" not in warning_codes(run)


def test_v2_fills_its_own_templates_and_chunks(make):
    info = {
        "codebase_version": "v2.1",
        "fps": 10,
        "chunks_size": 1000,
        "data_path": "d/{episode_chunk}/{episode_index}.parquet",
        "video_path": "v/{episode_chunk:03d}/{video_key}/{episode_index:06d}.mp4",
        "features": {
            "depth": {"dtype": "video", "info": {"video.is_depth_map": True}},
            "side": {"dtype": "video"},
            "next.success": {"dtype": "bool"},
        },
    }
    episodes = '\ufeff\r\n{"Episode_Index": "1042", "tasks": [" wipe "], "length": 10}\r\n'
    files = {"meta/info.json": info, "meta/episodes.jsonl": episodes, "d/1/.keep": ""}
    root = make("v2", "v/001/side/001042.mp4", "v/001/depth/001042.mp4", files=files)
    data = pa.table({"episode_index": [1042] * 2, "next.success": [False, True]})
    parquet.write_table(data, root / "d/1/1042.parquet")
    [case] = prm_judge.load_cases(root)
    assert (case.task, case.label) == ("wipe", "success")
    assert case.videos == {"video": root / "v/001/side/001042.mp4"}


def test_a_folder_of_datasets_is_a_policy_for_each(dataset):
    shutil.copytree(ROOT, dataset.with_name("eval_diffusion"))
    models = [case.model for case in prm_judge.load_cases(dataset.parent)]
    assert models == ["eval_act"] * 6 + ["eval_diffusion"] * 6


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: edit_info(d, lambda i: i.update(codebase_version="v1.6")), "v1.6 dataset"),
        (lambda d: edit_info(d, lambda i: i.pop("fps")), "info.json has no 'fps'"),
        (lambda d: edit_info(d, lambda i: i.update(features=[])), "info.json is not as"),
        (lambda d: (d / "meta/info.json").write_text("{"), "info.json is not UTF-8 JSON"),
        (lambda d: (d / EPISODES_FILE).write_bytes(b"PAR1"), "file-000.parquet is not readable"),
        (
            lambda d: [shutil.rmtree(d / part) for part in ("videos", "data")],
            "none of its episodes' videos",
        ),
        (lambda d: shutil.rmtree(d / "meta/episodes"), "lists no episode"),
    ],
)
def test_a_damaged_dataset_is_explained(dataset, damage, message):
    damage(dataset)
    with pytest.raises(PrmJudgeError, match=message):
        prm_judge.load_cases(dataset)


def test_a_datasets_video_folder_is_not_taken_for_plain_videos():
    with pytest.raises(PrmJudgeError, match="part of a LeRobot dataset"):
        prm_judge.load_cases(ROOT / "videos" / FRONT, instruction="stack")
