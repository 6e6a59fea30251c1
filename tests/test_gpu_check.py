"""`make gpu-check`, at the tiny size that it takes without a GPU."""

import os
import subprocess
import sys

import pytest

from tests.support import REPOSITORY

pytestmark = pytest.mark.slow

MISPLACED_TOKENS = """
from benchmarks.gpu import __main__ as check, dopamine
from prm_judge_dopamine._local import attention
from torch.nn.attention.bias import causal_upper_left
attention.causal_lower_right = causal_upper_left
check.STEPS = (dopamine.attention, dopamine.in_float32)
check.main()
"""


def check(*arguments):
    env = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=REPOSITORY, env=env, capture_output=True, text=True)


def test_it_passes_and_says_that_no_gpu_was_checked():
    done = check("-m", "benchmarks.gpu")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "NO GPU IS CHECKED" in done.stdout and "two workers on one device" in done.stdout


def test_it_fails_on_a_wrong_fast_path():
    done = check("-c", MISPLACED_TOKENS)
    assert done.returncode == 1
    assert "FAILED 300 new after 100 cached" in done.stdout
    assert "FAILED forward against generate" in done.stdout
