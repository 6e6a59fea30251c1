"""Scores against those that RoboMeter's server and LeRobot computed on one tiny checkpoint."""

import contextlib

import numpy as np
import pytest

from tests.robometer.helpers import array_manifest, judge, own_server, values
from tests.support import outside_data, read_json

pytestmark = pytest.mark.slow

MODES = {"frame_steps": "--robometer-use-frame-steps", "whole": "--no-robometer-use-frame-steps"}


# Both places load a checkpoint with the same code, so each takes one of its layouts.
@pytest.mark.parametrize(
    ("place", "layout"), [("server", "Robometer-tiny"), ("in_process", "Robometer-tiny-lerobot")]
)
def test_scores_equal_both_outside_implementations(tmp_path, layout, place):
    oracle = outside_data("data/robometer_oracle")
    expected = read_json(oracle / "expected.json")
    tasks = {name: case["task"] for name, case in expected["cases"].items()}
    with np.load(oracle / "frames.npz") as clips:
        manifest = array_manifest(tmp_path, dict(clips), tasks)
    with contextlib.ExitStack() as stack:
        flags = ["--prm-path", oracle / layout]
        if place == "server":
            flags += ["--robometer-server-url", stack.enter_context(own_server(oracle / layout))]
        runs = {mode: judge(manifest, tmp_path / mode, *flags, MODES[mode]) for mode in MODES}
    for mode, found in runs.items():
        assert len(found) == 5
        for name, record in found.items():
            for source in ("upstream_server", "lerobot"):
                theirs = expected[source]["standin_instruction"][name][mode]
                count = expected["cases"][name]["frames_shape"][0]
                wanted = np.array([theirs["progress"], theirs["success"]]).T[-count:]
                np.testing.assert_allclose(values(record), wanted, rtol=0, atol=1e-4)
