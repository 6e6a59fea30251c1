import json
import shutil
from pathlib import Path

import pytest

import prm_judge
from prm_judge.schema import Clip
from tests.support import AWKWARD_VIDEOS, CORE_ONLY, prmjudge, records, write_jsonl

LINE = {"case_id": "a", "task": "shut the lid", "video": "a.mp4"}


@pytest.fixture
def load(tmp_path):
    def load(*rows, **options):
        return prm_judge.load_cases(write_jsonl(tmp_path / "cases.jsonl", rows), **options)

    return load


def test_aliases_and_defaults(load, tmp_path):
    views = {"cam_high": "h.mp4", "left": "l.mp4", "cam_right_wrist": "~/r.mp4"}
    first, second, third = load(
        {"id": 7, "task": "lid", "instruction": "Shut it", "policy": "pi", "videos": views},
        {**LINE, "task_id": "t", "wrist_video": None, "seed_note": 3},
        {**LINE, "metadata": {"task_name": "m"}, "video": "https://example.invalid/a.mp4"},
    )
    assert (first.case_id, first.task, first.task_name, first.model) == (
        "7",
        "Shut it",
        "lid",
        "pi",
    )
    assert first.videos == {
        "video": tmp_path / "h.mp4",
        "left_wrist_video": tmp_path / "l.mp4",
        "right_wrist_video": Path.home() / "r.mp4",
    }
    assert (second.task_name, second.benchmark, second.model) == ("t", "manifest", "default")
    assert list(second.videos) == ["video"] and second.metadata == {"seed_note": 3}
    assert third.task_name == "m"
    assert third.as_dict()["videos"] == {"video": "https://example.invalid/a.mp4"}


@pytest.mark.parametrize(
    ("written", "label"),
    [(word, "success") for word in ("Success ", "succeeded", True, 1, 1.0, "1", "yes")]
    + [(word, "failure") for word in ("fail", "FAILED", False, 0, "0.0", "no")]
    + [("", None), (None, None)],
)
def test_labels(load, written, label):
    assert load({**LINE, "label": written})[0].label == label


def test_a_file_as_people_save_it_equals_the_clean_one(load, tmp_path):
    clip = {"path": "sub/a.mp4", "start_frame": 3, "end_frame": 9}
    clean = load({**LINE, "video": clip, "trial": 4, "label": "success"})
    typed = {
        "Case_ID ": " a",
        "TASK": "shut the lid ",
        "video": {"Path": "sub\\a.mp4", "start_frame": "3", "end_frame": 9.0},
        "trial": "4",
        "label": " SUCCESS",
    }
    text = f"\ufeff# my cases\r\n\r\n  {json.dumps(typed)}  \r\n\r\n"
    (tmp_path / "typed.jsonl").write_bytes(text.encode())
    assert prm_judge.load_cases(tmp_path / "typed.jsonl") == clean
    assert clean[0].clip() == Clip(tmp_path / "sub/a.mp4", 3, 9)


@pytest.mark.parametrize(
    "content", [[0.1, 0.6], [{"progress": 0.1}, {"progress": 0.6}], {"progress": [0.1, 0.6]}]
)
def test_a_curve_in_a_file_of_its_own(load, tmp_path, content):
    (tmp_path / "curve.json").write_text("\ufeff" + json.dumps(content))
    assert load({**LINE, "progress_path": "curve.json"})[0].progress == [0.1, 0.6]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(LINE).encode("utf-16"), "Save it as UTF-8"),
        (json.dumps(LINE, indent=2).encode(), "one whole JSON object on each line"),
        (b"case_id,task,video\na,b,c", "not valid JSON"),
        (b"\n# nothing\n", "holds no rollouts"),
        (b'{"a":' * 100_000, "nested too deeply"),
        (json.dumps({**LINE, "task": "\ud800"}).encode(), "valid Unicode"),
        (b"x" * (33 * 2**20), "limit of 32 MiB"),
    ],
    ids=["utf-16", "indented", "csv", "empty", "deep", "surrogate", "huge"],
)
def test_an_unusable_file_names_its_cause(tmp_path, content, cause):
    (tmp_path / "cases.jsonl").write_bytes(content)
    with pytest.raises(prm_judge.PrmJudgeError, match=cause):
        prm_judge.load_cases(tmp_path / "cases.jsonl")


def test_filters(load):
    rows = [
        {**LINE, "case_id": f"run{i}", "benchmark": benchmark, "model": model, "task_name": name}
        for i, (benchmark, model, name) in enumerate(
            [("Libero", "pi0", "jar"), ("Libero-10", "pi0.5", "can"), ("RoboTwin", "act", "can")]
        )
    ]

    def kept(**options):
        return [case.case_id[-1] for case in load(*rows, **options)]

    assert kept(benchmark=["libero", "ROBOTWIN"]) == ["0", "2"]
    assert kept(task_filter="CAN") == ["1", "2"]
    assert kept(task_filter=["nothing", "lid"], limit=2) == ["0", "1"]
    assert kept(model_filter="pi", case_filter="N1") == ["1"]
    assert kept(shard_index=0, num_shards=2) == ["0", "2"]
    with pytest.raises(prm_judge.PrmJudgeError, match="keep none of 3"):
        kept(model_filter="octo")


def test_names_that_differ_only_in_letter_case_warn(score):
    run = score({"progress": [1], "model": "Pi0"}, {"progress": [1], "model": "pi0"})
    assert [warning.code for warning in run.warnings] == ["similar_names"]


def test_sources_can_be_named_as_policies(tmp_path):
    manifest = write_jsonl(tmp_path / "lr=0.1" / "cases.jsonl", [LINE])
    cases = prm_judge.load_cases([manifest, f"org/new={manifest}"])
    assert [case.model for case in cases] == ["default", "org/new"]


@pytest.mark.slow
def test_a_dry_run_reports_every_problem_at_once(tmp_path):
    good = {**LINE, "video": str(AWKWARD_VIDEOS / "plain.mp4")}
    manifest = write_jsonl(
        tmp_path / "cases.jsonl",
        [
            {**good, "goal_img": "goal.png"},
            good,
            {"case_id": "b", "vidoe": "b.mp4", "label": "maybe"},
            {**good, "case_id": "c", "left_wrist_video": "l.mp4"},
            {**good, "case_id": "d", "video": str(AWKWARD_VIDEOS / "zero_bytes.mp4")},
            {**good, "case_id": "e", "goal_image": "gone.png", "wrist_video": "gone.mp4"},
            {**good, "case_id": "f", "progress": [0.1, None]},
            {**good, "case_id": "g", "progress": [1], "progress_path": "gone.json"},
        ],
    )
    arguments = ["--manifest", manifest, "--prm", "recorded", "--run-root", tmp_path / "run"]
    done = prmjudge("eval", *arguments, "--dry-run", status=2)
    for problem in (
        f":2: case_id: a is already at {manifest}:1",
        ":3: task: is missing",
        ":3: video: is missing",
        ":3: label: 'maybe'",
        ":4: left_wrist_video: needs the other wrist",
        ":5: video: ",
        ":6: wrist_video: ",
        ":6: goal_image: ",
        ":7: progress[1] is null",
        ":8: progress: can't be combined",
    ):
        assert problem in done.stderr
    assert "Did you mean goal_image?" in done.stdout
    prmjudge(*arguments, status=2)
    assert not (tmp_path / "run" / "per_case.jsonl").exists()


@pytest.mark.slow
def test_a_dry_run_of_videos_passes_counts_points_and_leaves_a_manifest(tmp_path):
    clip = {"path": str(AWKWARD_VIDEOS / "plain.mp4"), "start_frame": 5}
    manifest = write_jsonl(tmp_path / "cases.jsonl", [{**LINE, "video": clip, "trial": 1}])
    done = prmjudge("eval", "--manifest", manifest, "--prm", "recorded", "--dry-run", cwd=tmp_path)
    assert "145 frames, 8 points" in done.stdout and "short_curve" not in done.stdout
    (root,) = (tmp_path / "eval" / "results").iterdir()
    assert (root / "run_params.json").exists() and (root / "discovery_manifest.json").exists()
    assert prm_judge.load_cases(root / "cases.jsonl") == prm_judge.load_cases(manifest)
    sparse = prm_judge.check(manifest, prm="recorded", frame_interval=72, run_root=root)
    assert "--frame-interval 18" in sparse.warnings[-1].message


def test_a_large_run_has_every_cases_record_in_its_folder_or_says_why_not(score):
    run = score(*([i / 600] for i in range(600)))
    for row in records(run.root).values():
        assert json.loads(Path(row["output_dir"], "result_summary.json").read_text()) == row
    blocked = Path(row["output_dir"])
    shutil.rmtree(blocked)
    blocked.touch()
    with pytest.raises(prm_judge.PrmJudgeError, match="c599"):
        prm_judge.report(run.root, plugins=CORE_ONLY)


def test_every_id_gets_a_safe_folder_of_its_own(score, tmp_path):
    ids = ["a b", "a_b", "A_B", "抓取", "放置", "..", ".", "../../x", "x" * 300, "x" * 301]
    rows = [{"case_id": name, "progress": [0.5]} for name in ids]
    rows.append({"case_id": "z", "benchmark": "run_summary.json", "model": "..", "progress": [1]})
    run = score(*rows)
    folders = {name: Path(row["output_dir"]) for name, row in records(run.root).items()}
    assert folders["a b"] == run.root / "manifest/default/stack/a_b"
    assert len({str(folder).lower() for folder in folders.values()}) == len(rows)
    for name, folder in folders.items():
        assert len(folder.resolve().relative_to(run.root).parts) == 4
        assert json.loads((folder / "result_summary.json").read_text())["case_id"] == name
    assert len(prm_judge.open_run(run.root, plugins=CORE_ONLY).scored) == len(rows)
