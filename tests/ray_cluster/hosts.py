"""Two hosts made of Linux namespaces, whose one link leads only to each other."""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.ray_cluster.cluster import quiet_environment
from tests.support import _missing, program

ADDRESSES = {"head": "192.0.2.1", "second": "192.0.2.2"}
HEAD = f"{ADDRESSES['head']}:6379"
RAY = Path(sys.executable).with_name("ray")
_SMALL_NODE = ["--num-cpus=1", "--num-gpus=0", f"--object-store-memory={80 * 2**20}"]
# The host's first process. When its input closes, the kernel ends every other process there.
_BOOT = """
echo "$1" >/proc/sys/kernel/hostname
mount --bind "$HOME/hosts" /etc/hosts
mount --bind "$HOME/resolv.conf" /etc/resolv.conf
mount -t tmpfs none /dev/shm
mount -t tmpfs none "$2"
echo ready
read -r _ || true
"""


class Host:
    """Has its own name, network, processes and home, and shares the other files."""

    def __init__(self, name, first_process, environment):
        self.name, self._first_process, self.environment = name, first_process, environment

    def command(self, *arguments, cwd=None):
        enter = ["nsenter", f"--target={self._first_process.pid}", "--net", "--uts", "--mount"]
        folder = cwd or self.environment["HOME"]
        return [*enter, "--pid", "env", f"--chdir={folder}", *map(str, arguments)]

    def run(self, *arguments, cwd=None, status=0):
        done = subprocess.run(
            self.command(*arguments, cwd=cwd),
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def start_ray(self):
        if self.name == "head":
            start = [RAY, "start", "--head", "--port=6379", "--include-dashboard=false"]
        else:
            start = [sys.executable, Path(__file__).with_name("join.py"), HEAD]
        own = [f"--node-ip-address={ADDRESSES[self.name]}", '--resources={"TPU": 0}']
        return self.run(*start, *own, *_SMALL_NODE)

    def processes(self):
        """The command lines of what runs there."""
        lines = []
        for process in self._first_process.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                lines.append(" ".join(process.cmdline()))
        return lines

    def workers(self):
        return [line for line in self.processes() if "WorkerHost" in line or "prm_judge" in line]


@contextlib.contextmanager
def two_hosts():
    """The head and the second host, with no Ray running yet."""
    if os.geteuid():
        _missing("only root can make network namespaces")
    ip = program("ip")
    if subprocess.run([program("unshare"), "--net", "--mount", "true"]).returncode:
        _missing("this machine allows no new namespaces")
    spaces = {name: f"prmjudge-{os.getpid()}-{name}" for name in ADDRESSES}
    shared = {**os.environ, "RAY_AUTH_TOKEN": secrets.token_hex(32)}

    def configure(words):
        subprocess.run([ip, *words.split()], check=True)

    with contextlib.ExitStack() as stack:
        # Not under pytest's folder: a socket's path is limited to about 100 bytes.
        homes = [stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")) for _ in spaces]
        hosts = []
        # Once unnamed, a namespace and its link last only as long as its processes.
        with contextlib.ExitStack() as names:
            for space in spaces.values():
                configure(f"netns add {space}")
                names.callback(configure, f"netns delete {space}")
            configure("-n {head} link add wire type veth peer wire netns {second}".format(**spaces))
            for name, home, hidden in zip(spaces, homes, reversed(homes), strict=True):
                configure(f"-n {spaces[name]} address add {ADDRESSES[name]}/30 dev wire")
                configure(f"-n {spaces[name]} link set wire up")
                configure(f"-n {spaces[name]} link set lo up")
                enter = [ip, "netns", "exec", spaces[name]]
                hosts.append(stack.enter_context(_booted(name, enter, Path(home), hidden, shared)))
        yield hosts


@contextlib.contextmanager
def _booted(name, enter, home, hidden, shared):
    # Names resolve from a file, and no question goes to the machine's own DNS server.
    known = {"localhost": "127.0.0.1", **ADDRESSES}
    (home / "hosts").write_text("".join(f"{address} {host}\n" for host, address in known.items()))
    (home / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    own = {"TMPDIR": str(home), "PRMJUDGE_CACHE_DIR": str(home / "cache")}
    environment = shared | quiet_environment(home) | own
    apart = ["unshare", "--uts", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
    with subprocess.Popen(
        [*enter, *apart, "bash", "-ec", _BOOT, "boot", name, hidden],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as boot:
        assert boot.stdout.readline() == "ready\n", f"the host {name} did not start"
        yield Host(name, psutil.Process(boot.pid).children()[0], environment)
