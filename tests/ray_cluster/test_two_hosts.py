import pytest

from tests.ray_cluster.hosts import HEAD, two_hosts
from tests.support import CORE_ONLY, PRMJUDGE, REPOSITORY, prmjudge, records, wait_until

pytestmark = pytest.mark.slow

# The paths are relative, and Ray is started in another folder.
RUN = ["run", "examples/cases.jsonl", "--limit", 6, "--plugins", *CORE_ONLY.split(",")]


def curves(run_root):
    return {key: row["trace"]["progress"] for key, row in records(run_root).items()}


def test_two_hosts_share_a_run_and_give_the_curves_of_a_local_one(tmp_path):
    command = [PRMJUDGE, *RUN, "tests/ray_cluster/meeting_judge.py", "--run-root", tmp_path / "ray"]
    command += ["--executor", "ray", "--ray-address", HEAD]
    with two_hosts() as (head, second):
        head.start_ray()
        impatient = ["env", "RAY_gcs_server_request_timeout_seconds=5"]
        too_early = second.run(*impatient, *command, cwd=REPOSITORY, status=2)
        assert "This machine is not a node of the Ray cluster" in too_early.stderr

        second.start_ray()
        head.run(*command, cwd=REPOSITORY)
        for host in head, second:
            wait_until(lambda host=host: not host.workers(), seconds=30)

    assert {path.stem for path in tmp_path.glob("*.host")} == {"head", "second"}
    local = tmp_path / "local"
    prmjudge(*RUN, "examples/plugin/pixel_judge.py", "--run-root", local, cwd=REPOSITORY)
    assert len(curves(local)) == 6
    assert curves(tmp_path / "ray") == curves(local)
