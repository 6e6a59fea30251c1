"""The actor's own logic, in a plain process."""

import subprocess
import sys

import psutil
import pytest

from tests.support import is_alive, wait_until

ASK_FOR_A_WHILE = """
import time
from prm_judge.workers import Slot
from prm_judge_runner_ray._host import WorkerHost

host = WorkerHost()
host.start(Slot(0), patience=2)
print({host.receive() for _ in range(15)}, flush=True)
time.sleep(60)
"""


@pytest.mark.slow
def test_a_silent_worker_lives_while_it_is_asked_after_and_ends_once_it_is_not():
    command = [sys.executable, "-c", ASK_FOR_A_WHILE]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as actor:
        try:
            assert actor.stdout.readline() == "{None}\n"
            worker_and_guard = [child.pid for child in psutil.Process(actor.pid).children()]
            assert len(worker_and_guard) == 2
            assert actor.wait(timeout=30) == 1
        finally:
            actor.kill()
    wait_until(lambda: not any(map(is_alive, worker_and_guard)), seconds=30)
