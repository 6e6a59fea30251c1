"""The real clients, offline, each writing to a folder. No variable is set but to keep them so."""

import json
import os
import re
import shlex
import struct
import subprocess
import sys

import pytest
from tensorboardX.proto.event_pb2 import Event

import prm_judge
from tests.support import CORE_ONLY, prmjudge, write_jsonl

pytestmark = pytest.mark.slow
TAG = "prm_judge/manifest/pi0/MP"


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("MLFLOW_", "WANDB_"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        **{f"WANDB_{kind}_DIR": tmp_path / "wb" for kind in ("CACHE", "CONFIG", "DATA")},
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
    }.items():
        monkeypatch.setenv(name, str(value))


def send(run, *trackers, status=0):
    flags = ["--track", *trackers, "--track-step", 500, "--plugins", "no:report_html"]
    return prmjudge("report", "--run-root", run.root, *flags, status=status)


def mean_peak(run):
    return pytest.approx(next(row["MP"] for row in run.leaderboard if row["model"] == "pi0"))


def events(folder):
    [file] = folder.iterdir()
    data, at = file.read_bytes(), 0
    while at < len(data):
        [size] = struct.unpack_from("<Q", data, at)
        yield Event.FromString(data[at + 12 : at + 12 + size])
        at += size + 16


def test_wandb(run):
    send(run, "wandb")
    [folder] = run.root.glob("wandb/offline-run-*")
    [log] = folder.glob("*.wandb")
    assert TAG.encode() in log.read_bytes() and b"prm_judge/verdict" in log.read_bytes()
    [file] = folder.glob("files/media/table/prm_judge/tables/leaderboard*")
    table = json.loads(file.read_text())
    rows = {row[1]: dict(zip(table["columns"], row, strict=True)) for row in table["data"]}
    assert rows["pi0"]["MP"] == mean_peak(run)


def python(script, *arguments, **variables):
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("uri", [None, "new folder", "made", "file://{}/new"])
def test_mlflow_is_read_back_as_the_printed_command_says(run, tmp_path, monkeypatch, uri):
    (tmp_path / "made").mkdir()
    if uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(tmp_path))
    said = send(run, "mlflow").stderr
    variables, store = re.search(r"`([^`]*)mlflow ui --backend-store-uri (.+)`", said).groups()
    script = f"""
import mlflow, sys
client = mlflow.MlflowClient(sys.argv[1])
[run] = client.search_runs([each.experiment_id for each in client.search_experiments()])
[metric] = client.get_metric_history(run.info.run_id, {TAG!r})
print(metric.value, metric.step, run.info.status)
"""
    variables = dict(pair.split("=") for pair in variables.split())
    value, *rest = python(script, *shlex.split(store), **variables).split()
    assert (float(value), rest) == (mean_peak(run), ["500", "FINISHED"])
    [folder] = tmp_path.glob("*/*/*/artifacts/prm_judge/step_500")
    assert len(json.loads((folder / "rollouts.json").read_text())["data"]) == 4
    assert prm_judge.open_run(run.root).verdicts[0].sentence in (folder / "verdict.txt").read_text()


def test_a_training_run_stays_open(run):
    script = f"""
import mlflow, prm_judge, wandb
with mlflow.start_run() as ours, wandb.init(dir={str(run.root)!r}) as theirs:
    for step in (1, 2):
        prm_judge.report({str(run.root)!r}, track="mlflow,wandb", track_step=step,
                         plugins={CORE_ONLY!r})
    assert mlflow.active_run() is ours and wandb.run is theirs
    assert len(mlflow.MlflowClient().get_metric_history(ours.info.run_id, {TAG!r})) == 2
    assert theirs.summary["prm_judge/step"] == 2
"""
    python(script)


def test_a_folder_takes_run_after_run_and_the_callers_variables_stay(run, tmp_path):
    (tmp_path / "made").mkdir()
    script = f"""
import os, prm_judge
for _ in range(2):
    prm_judge.report({str(run.root)!r}, track="mlflow", plugins={CORE_ONLY!r})
assert "MLFLOW_ALLOW_FILE_STORE" not in os.environ
"""
    python(script, MLFLOW_TRACKING_URI="made")
    first, second = tmp_path.glob("made/*/*/metrics")
    assert first.parents[1] == second.parents[1]


def test_tensorboard_is_written_though_another_tracker_fails(run, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nonsense://")
    done = send(run, "mlflow", "tensorboard", status=1)
    assert "mlflow: " in done.stdout + done.stderr
    logged = [event for event in events(run.root / "tensorboard") if event.summary.value]
    values = {value.tag: value for event in logged for value in event.summary.value}
    assert values[TAG].simple_value == mean_peak(run) and {e.step for e in logged} == {500}
    [text] = values["prm_judge/tables/leaderboard/text_summary"].tensor.string_val
    assert b"pi0" in text and b"<b>" not in text


def test_credit_and_time_are_sent_beside_success(tmp_path):
    sheet = tmp_path / "lab.csv"
    sheet.write_text("policy,task,stage,seconds\npi0,cup,lift,\npi0,cup,place,4\n")
    options = {"stages": "lift,place", "plugins": "no:report_html", "time_limit": 10}
    run = prm_judge.run(sheet, run_root=tmp_path / "run", track="tensorboard", **options)
    sent = [value for event in events(run.root / "tensorboard") for value in event.summary.value]
    figures = {value.tag.rpartition("pi0/")[2]: value.simple_value for value in sent}
    assert (figures["success"], figures["credit"], figures["time"]) == (0.5, 0.75, 7)
    [rollouts] = [value.tensor.string_val[0] for value in sent if "rollouts" in value.tag]
    assert b"| stage |" in rollouts and b"MP" not in rollouts


def test_no_secret_path_or_metadata_leaves(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "mlruns")
    video = "https://example.invalid/a.mp4?Signature=hush_token"
    row = {"case_id": "a", "task": "t", "video": video, "progress": [0, 1], "operator": "hush_name"}
    manifest = write_jsonl(tmp_path / "hush_folder" / "cases.jsonl", [row])
    flags = [
        "--prm",
        "recorded",
        "--run-root",
        manifest.parent / "run",
        "--plugins",
        "no:report_html",
    ]
    prmjudge(
        "run", manifest, *flags, "--dopamine-api-key", "hush_key", "--track", "wandb", "mlflow"
    )
    [folder] = manifest.parent.glob("run/wandb/offline-run-*")
    sent = [
        *folder.glob("*.wandb"),
        *folder.glob("files/**/*"),
        *tmp_path.glob("mlruns/*/*/*/**/*"),
    ]
    content = b"".join(path.read_bytes() for path in sent if path.is_file())
    assert b"prm_judge/verdict" in content and b"case_id" in content
    assert not re.findall(rb".{0,40}hush_\w+", content)


def test_nothing_that_people_typed_leaves(tmp_path):
    rows = [
        f"{light}{n},pi0,{light},{int(light == 'day')},hush_note"
        for light in ("day", "dim")
        for n in range(20)
    ]
    (tmp_path / "s.csv").write_text("\n".join(["case_id,policy,light,success,notes", *rows]))
    unfair = {"case_id": "day0", "label": "unfair", "reason": "hush_why", "reviewer": "hush_who"}
    labels = write_jsonl(tmp_path / "l.jsonl", [unfair])
    flags = ["--by", "light", "--labels", labels, "--plugins", "no:report_html"]
    prmjudge("run", "s.csv", "--run-root", "r", *flags, "--track", "tensorboard", cwd=tmp_path)
    [sent] = [path.read_bytes() for path in (tmp_path / "r/tensorboard").iterdir()]
    assert b"conditions" in sent and b"hush_" not in sent
