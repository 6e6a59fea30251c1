"""A run folder on a file system that has no `flock`."""

import os

import pytest

from tests.support import wait_until

pytestmark = pytest.mark.slow

NO_FLOCK = """
import errno, fcntl, os, socket
def refuse(*_):
    raise OSError(getattr(errno, os.environ["FLOCK_ERROR"]), "no locks here")
fcntl.flock = refuse
socket.gethostname = lambda: os.environ["NODE"]
"""


@pytest.mark.parametrize("error", ["ENOSYS", "ENOLCK"])
def test_a_killed_run_resumes_or_says_what_to_delete(job, error):
    (job.folder / "sitecustomize.py").write_text(NO_FLOCK)
    here = {**os.environ, "PYTHONPATH": str(job.folder), "FLOCK_ERROR": error, "NODE": "node1"}
    process = job.write([{}, {"do": "hang"}]).start(env=here)
    wait_until(lambda: len(job.judged()) == 2)
    assert "Another run is writing" in job.run(env=here, status=2).stderr
    process.kill()
    process.communicate()

    job.write(2).forget()
    if error == "ENOLCK":  # and on another node, which can't tell that the run is dead
        here["NODE"] = "node2"
        message = job.run(env=here, status=2).stderr
        os.unlink(message.partition("delete ")[2].partition(": ")[0])
    job.run(env=here)
    assert job.judged() == ["c1"]
