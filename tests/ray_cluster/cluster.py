"""A real Ray cluster that talks to loopback only. As a script, it is the process that owns it."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

LOOPBACK = "127.0.0.1"


def quiet_environment(home):
    """Variables that keep Ray off the network and out of the user's own Ray folders."""
    # Without this file the head asks three clouds' metadata services where it runs, even with
    # the dashboard and usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "RAY_ADDRESS": "",
        "RAY_AUTH_MODE": "token",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",  # or the head reports that reporting is off
        # Otherwise Ray swaps 127.0.0.1 for the address that routes to a public DNS server.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


class Cluster:
    def __init__(self, owner, environment):
        self._owner, self.environment = owner, environment
        self.address = self._reply()

    def add_node(self, name, **resources):
        """The node's workers find its name in `NODE_NAME`."""
        self._ask("add", name, resources)

    def kill_node(self, name):
        self._ask("kill", name, {})

    def _ask(self, *request):
        print(json.dumps(request), file=self._owner.stdin, flush=True)
        self._reply()

    def _reply(self):
        for line in self._owner.stdout:
            if line.startswith("ready "):
                return line.split()[1]
        raise RuntimeError("the Ray cluster ended; see its output above")


@contextlib.contextmanager
def running_cluster():
    # Not under pytest's folder: a socket's path is limited to about 100 bytes.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as home:
        environment = quiet_environment(Path(home))
        with subprocess.Popen(
            [sys.executable, __file__],
            env={**os.environ, **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as owner:
            yield Cluster(owner, environment)
            owner.communicate()


def _own_cluster():
    from ray import cluster_utils

    def add(name, CPU=2, GPU=2, head_settings=None, **custom):
        os.environ["NODE_NAME"] = name
        return cluster.add_node(
            node_ip_address=LOOPBACK,
            num_cpus=CPU,
            num_gpus=GPU,  # only counted, so none need exist
            resources={"TPU": 0, **custom},  # a TPU's type would be asked of a metadata service
            object_store_memory=80 * 2**20,
            **(head_settings or {}),
        )

    cluster = cluster_utils.Cluster()
    settings = {
        "prestart_worker_first_driver": False,
        "enable_worker_prestart": False,
        "enable_metrics_collection": False,
        "health_check_period_ms": 500,
    }
    head = {"include_dashboard": False, "no_monitor": True, "_system_config": settings}
    nodes = {"head": add("head", head_settings=head)}
    print("ready", cluster.address, flush=True)
    for action, name, resources in map(json.loads, sys.stdin):
        if action == "add":
            nodes[name] = add(name, **resources)
        else:
            cluster.remove_node(nodes.pop(name), allow_graceful=False)
        print("ready", name, flush=True)
    cluster.shutdown()


if __name__ == "__main__":
    _own_cluster()
