import contextlib
import subprocess

import numpy as np

import prm_judge
from prm_judge_robometer import prmjudge_judges
from tests.support import PRMJUDGE, prmjudge, records, write_jsonl

TASK = "stack the cups"
# Of the rest, only the verdict matters here.
PLUGINS = ("metrics_default", "no:report_html", "no:report_tables")


def noise(count, height=64, width=64, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, height, width, 3), np.uint8)


def array_manifest(folder, clips, tasks=None):
    for name, frames in clips.items():
        np.save(folder / f"{name}.npy", frames)
    rows = [
        {"case_id": name, "task": (tasks or {}).get(name, TASK), "video": f"{name}.npy"}
        for name in clips
    ]
    return write_jsonl(folder / "cases.jsonl", rows)


def run_arguments(manifest, root, *flags):
    places = ("--manifest", manifest, "--run-root", root)
    return ["run", "--prm", "robometer", *places, *flags, "--plugins", *PLUGINS]


def judge(manifest, root, *flags, **expectations):
    """The records of `prmjudge run`."""
    prmjudge(*run_arguments(manifest, root, *flags), **expectations)
    return records(root)


def refusal(manifest, root, *flags):
    return prmjudge(*run_arguments(manifest, root, *flags), status=2).stderr


def values(record):
    return np.array([record["trace"]["progress"], record["trace"]["success_probs"]]).T


def adapter(checkpoint, **options):
    """Given as an object, the judge runs in this process, where torch is already imported."""
    (description,) = prmjudge_judges()
    return description.factory(description.options(prm_path=str(checkpoint), **options))


def run_here(folder, clips, checkpoint, tasks=None, **options):
    manifest = array_manifest(folder, clips, tasks)
    prm = adapter(checkpoint, **options)
    return prm_judge.run(manifest, prm=prm, output_root=folder, plugins=PLUGINS, cache=False)


def trace_values(result):
    return np.array([result.trace.progress, result.trace.success_probs]).T


@contextlib.contextmanager
def own_server(checkpoint, *flags):
    """The URL of `prmjudge robometer-server`."""
    command = [PRMJUDGE, "robometer-server", "--prm-path", str(checkpoint), "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            lines = []
            for line in process.stderr:
                lines.append(line)
                if line.startswith("Serving at"):
                    break
            assert lines[-1].startswith("Serving at http://127.0.0.1:"), lines
            yield lines[-1].split()[-1]
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()
