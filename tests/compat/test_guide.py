"""Every command of 1.5's user guide, as written but for its placeholder paths and its port."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests import tiny_dopamine, tiny_robometer
from tests.support import (
    PRMJUDGE,
    REPOSITORY,
    free_ports,
    outside_data,
    read_json,
    read_jsonl,
    wait_until,
    write_jsonl,
)

pytestmark = pytest.mark.slow


def guide_commands():
    text = outside_data("sources/prm-as-a-judge-guide.txt").read_text().replace("\\\n", "")
    return re.findall(r"^(?:prm-judge |[A-Z_]+=\S+ .*run_eval\.sh).*$", text, re.M)


@contextlib.contextmanager
def serving(command, url, **options):
    def answers():
        assert process.poll() is None
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False).is_success

    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            wait_until(answers)
            yield
        finally:
            os.killpg(process.pid, signal.SIGTERM)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A clone that has only `eval/`, with this environment active."""
    root = tmp_path / "clone"
    shutil.copytree(REPOSITORY / "eval", root / "eval", ignore=shutil.ignore_patterns("results"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(root)
    return root


def shell(command, status=0, **variables):
    env = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, env=env)
    assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
    return done


def test_the_guides_commands_run(clone, tmp_path_factory):
    dopamine = tiny_dopamine.shared_checkpoint(tmp_path_factory)
    robometer = tiny_robometer.write_checkpoint(clone.parent / "PRM" / "Robometer-4B")
    bimanual = [
        row for row in read_jsonl(tiny_dopamine.write_rollouts(clone)) if "left_wrist_video" in row
    ]
    manifest = write_jsonl(clone / "cases.jsonl", [{**bimanual[0], "label": "success"}])
    first = clone / "eval" / "results" / "run_YYMMDD_HHMMSS"
    shell(f"prm-judge eval --manifest cases.jsonl --grm-path {dopamine} --run-root {first}")

    commands = guide_commands()
    assert len(commands) == 19
    for written in commands:
        port = free_ports()
        command = re.sub(r"/path/to/prm|/models/\S+", str(dopamine), written)
        command = re.sub(r"(/path/to|/data/my_rollouts)/cases.jsonl", str(manifest), command)
        command = command.replace("8000", str(port))
        with contextlib.ExitStack() as servers:
            if command.startswith("prm-judge serve"):
                url = f"http://127.0.0.1:{port}/report.html"
                servers.enter_context(serving(["bash", "-c", command], url))
                continue
            if "ROBOMETER_SERVER_URL" in command:
                server = [
                    PRMJUDGE,
                    "robometer-server",
                    "--prm-path",
                    robometer,
                    "--port",
                    str(port),
                ]
                servers.enter_context(serving(server, f"http://127.0.0.1:{port}/health"))
            # Where a command names no weights, these stand in for the default ones.
            output = shell(command, PRMJUDGE_PRM_PATH=dopamine, ROBOMETER_SERVER_PORT=port).stdout
        if "--dry-run" in command:
            assert "No problems found" in output
            continue
        root = Path(re.search(r"^Run folder: (.+)$", output, re.M)[1])
        assert read_json(root / "run_summary.json")["processed_ok"] == 1
        params = read_json(root / "run_params.json")
        for name, value in re.findall(
            r"\b(PRM|EVAL_MODE|FRAME_INTERVAL|ROBOMETER_VIEW)=(\S+)", command
        ):
            assert str(params[name.lower()]) == value
        assert "visualize" not in command or list(root.glob("visualizations/cases/*.png"))


def test_the_scripts_variables_become_flags(clone):
    assert "MANIFEST" in shell("bash eval/run_eval.sh", status=2, MANIFEST="").stderr
    rows = [
        {"case_id": name, "task": "t", "progress": curve}
        for name, curve in (("a", [0, 1]), ("b", []))
    ]
    variables = {
        "MANIFEST": write_jsonl(clone / "my cases; $(x).jsonl", rows),
        "PRM": "recorded",
        "OUTPUT_ROOT": "out put",
        "TP_SIZE": 2,
        "SMOOTHING_WEIGHTS": "1,2,1",
        "BATCH_SIZE": 4,
        "EXTRA_ARGS": "--success-threshold 0.5 --case-filter a b *",
    }
    shell("bash eval/run_eval.sh", status=1, **variables)
    shutil.rmtree("out put")
    plots = {"VISUALIZE": "true", "VISUALIZE_MAX_CASES": 1, "VISUALIZE_OUTPUT_DIR": "plots"}
    shell("bash eval/run_eval.sh", ALLOW_PARTIAL=1, **plots, **variables)
    (file,) = Path("out put").glob("run_*/run_params.json")
    params = read_json(file)
    assert (params["tensor_parallel_size"], params["smoothing_weights"]) == (2, [1, 2, 1])
    assert (params["success_threshold"], params["case_filter"]) == (0.5, ["a", "b", "*"])
    assert len(list(Path("plots/cases").glob("*.png"))) == 1
