import json
import re

import numpy as np
import pytest

import prm_judge
from prm_judge import frames
from tests.support import EXAMPLES, warning_codes, write_jsonl
from tests.vlm.conftest import NO_REPORTS, by_id
from tests.vlm.server import says


def arrays(count=61):
    """The hand's x is its frame's index in cm. It holds the cube in frames 20 to 39."""
    world, cube = np.zeros((count, 8)), np.zeros((count, 13))
    world[:, 0], world[:, 3], world[:, 7], cube[:, 3] = np.arange(count) / 100, 1, 1, 1
    world[20:40, 7], cube[20:40, 7] = -1, 0.1
    cube[:, 0] = world[:, 0].clip(0.2, 0.4)
    return {"world": world, "cube": cube, "base": np.zeros(7)}


def lines(count=61):
    states = arrays(count)
    return [
        {"frame": n} | {k: states[k][n].tolist() for k in ("world", "cube")} for n in range(count)
    ]


def hand_positions(seen):
    return [re.search(r"end effector: position \((.*?)\)", text)[1] for text in seen.captions]


@pytest.mark.slow
def test_every_form_of_states_arrives_beside_its_own_frame(tmp_path, server, judge, video):
    np.savez(tmp_path / "all.npz", **arrays())
    np.savez(tmp_path / "part.npz", **{k: v[10:50] for k, v in arrays().items()})
    write_jsonl(tmp_path / "all.jsonl", lines())
    typed = [{"World ": list(map(str, row["world"])), "CUBE": row["cube"]} for row in lines()]
    (tmp_path / "typed.jsonl").write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, typed)))
    ranged = {"path": str(video), "start_frame": 10, "end_frame": 50}
    cases = {name: {"states": name} for name in ("all.npz", "all.jsonl", "typed.jsonl")} | {
        "range_of_all": {"states": "all.npz", "video": ranged},
        "range_alone": {"states": "part.npz", "video": ranged},
    }
    run = judge(cases)
    assert [result.trace.metadata["states"] for result in run.results] == ["both"] * 5
    assert "vlm_no_states" not in warning_codes(run)
    for seen in server.seen:
        assert hand_positions(seen) == [f"{n / 100:.3f}, 0.000, 0.000" for n in seen.numbers]
    [npz], [jsonl], [typed], [ranged] = (server.about(name) for name in list(cases)[:4])
    assert ranged.numbers == [10, 23, 36, 49]
    assert npz.captions[1:] == jsonl.captions[1:] == typed.captions[1:]
    assert "Initial frame (score 0)\nState:\nend effector" in npz.captions[0]
    assert npz.captions[3].splitlines()[2:4] == [
        "end effector: position (0.360, 0.000, 0.000), quaternion (1.000, 0.000, 0.000, 0.000), "
        "0.360 m from where it started, gripper closed, gripper switches so far: 1",
        "cube: position (0.360, 0.000, 0.000), quaternion (1.000, 0.000, 0.000, 0.000), "
        "0.160 m from where it started, moving at 0.100 m/s, probably grasped",
    ]
    assert "probably" not in npz.captions[5].partition("State")[2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parts", "names"),
    [("robot", ["end effector", "joints"]), ("objects", ["cube", "drawer"]), ("none", [])],
)
def test_parts_of_the_state_can_be_withheld(tmp_path, server, judge, parts, names):
    own = {"joints": [0.12345] * 13, "drawer": {"open": True}, "time": 1.5}
    write_jsonl(tmp_path / "states.jsonl", [row | own for row in lines()])
    run = judge({"a": {"states": "states.jsonl"}}, vlm_states=parts, vlm_shuffle=True)
    caption = server.seen[0].captions[-1]
    assert re.findall(r"^([a-z ]+): ", caption, re.M) == names
    assert ('drawer: {"open": true}' in caption) == (parts == "objects")
    assert ("joints: [0.123, 0.123" in caption) == (parts == "robot")
    assert "so far" not in caption
    assert by_id(run)["a"].trace.metadata["states"] == parts


def test_states_that_do_not_fit_fail_their_case_before_any_request(tmp_path, server, judge):
    np.savez(tmp_path / "short.npz", **arrays(60))
    np.savez(tmp_path / "ragged.npz", **arrays() | {"bowl": np.zeros((5, 13))})
    np.savez(tmp_path / "nan.npz", **arrays() | {"cube": np.full((61, 13), np.nan)})
    np.savez(tmp_path / "pickled.npz", world=np.array([{}] * 61))
    np.savez(tmp_path / "pixels.npz", rgb=np.zeros((61, 16, 16, 3)))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "short.npz").read_bytes()[:500])
    write_jsonl(tmp_path / "long.jsonl", lines(62))
    write_jsonl(tmp_path / "backwards.jsonl", lines()[::-1])
    write_jsonl(tmp_path / "null.jsonl", [{"world": [None, 0, 0, 1, 0, 0, 0, 1]}] * 61)
    write_jsonl(tmp_path / "empty.jsonl", [])
    write_jsonl(tmp_path / "deep.jsonl", [{"cube": json.loads("[" * 50 + "]" * 50)}] * 61)
    (tmp_path / "broken.jsonl").write_text('{"world": [1,\n')
    (tmp_path / "states.csv").write_text("x,y\n")
    messages = {
        "short.npz": "60 rows of world for 61 frames",
        "ragged.npz": "5 rows of bowl",
        "nan.npz": "frame 0: cube holds nan",
        "pickled.npz": "pickled",
        "pixels.npz": "at most 256",
        "cut.npz": "damaged",
        "long.jsonl": "62 rows",
        "backwards.jsonl": "frame does not rise at row 2",
        "null.jsonl": "world holds null",
        "empty.jsonl": "no robot or object state",
        "deep.jsonl": "8 levels",
        "broken.jsonl": "broken.jsonl:1",
        "states.csv": "Give an .npz or a .jsonl",
        "absent.npz": "absent.npz",
    }
    results = by_id(judge({name: {"states": name} for name in messages}))
    for name, message in messages.items():
        assert message in results[name].error, name
    assert not server.seen


@pytest.mark.slow
def test_the_examples_states_reach_the_request_with_their_frames(tmp_path, server):
    server.default = lambda seen: says([{"id": i, "score": 50} for i in seen.asked])
    cases = prm_judge.load_cases(EXAMPLES / "cases.jsonl")
    for case in (cases[0], cases[-1]):
        server.seen.clear()
        line = {"case_id": "a", "task": case.task, "video": str(case.videos["video"])}
        manifest = write_jsonl(tmp_path / "cases.jsonl", [line | {"states": str(case.states)}])
        root = tmp_path / case.case_id
        run = prm_judge.run(manifest, run_root=root, plugins=NO_REPORTS, **server.options())
        [seen], indices = server.seen, [0, *run.results[0].trace.frame_indices]
        states = np.load(case.states)
        sent = np.array([position.split(",") for position in hand_positions(seen)], float)
        assert sent == pytest.approx(states["world"][indices, :3], abs=6e-4)
        assert all(f"\n{name}: position" in seen.captions[-1] for name in states if name != "world")
        video = np.array(frames.read_frames(case.clip(), indices), np.int16)
        nearest = [np.abs(video - np.asarray(i)).sum(axis=(1, 2, 3)).argmin() for i in seen.images]
        assert states["world"][indices][nearest, :3] == pytest.approx(sent, abs=5e-3)
