"""`visualize`: a PNG for each case, and the files that list them."""

import csv

import numpy as np
import pytest
from PIL import Image

from tests.report.helpers import make_run
from tests.support import prmjudge

CURVE, DRAWDOWN_SHADE = (0x2F, 0x74, 0xC0), (249, 231, 229)


def pixels_of(path, colour):
    picture = np.asarray(Image.open(path).convert("RGB"), int)
    return int((abs(picture - colour).max(axis=2) <= 2).sum())


@pytest.mark.slow
def test_plots_are_drawn_on_request_up_to_the_cap(tmp_path):
    rows = [
        {"case_id": "=1+1 <b>&\a抓取", "task": "@x", "progress": [0, 0.9, 0.2, 0.6]},
        {"case_id": "no_curve", "video": "a.mp4"},
        {"case_id": "../" + "x" * 300, "progress": [0, 0.5, 1], "timestamps": [0, 1, 5]},
        {"case_id": "single", "progress": [0.3]},
        {"case_id": "beyond_the_cap", "progress": [0, 1]},
    ]
    run = make_run(tmp_path, rows)
    assert not (run.report_dir / "cases").exists()

    out = tmp_path / "plots"
    done = prmjudge("visualize", "--run-root", run.root, "--output-dir", out, "--max-cases", 3)
    assert str(out / "report.html") in done.stdout
    plots = sorted((out / "cases").iterdir())
    assert [plot.name[:12] for plot in plots] == ["0001_1_1_b.p", "0002_.._xxxx", "0003_single."]
    assert [pixels_of(plot, CURVE) > 2000 for plot in plots] == [True, True, False]
    assert [pixels_of(plot, DRAWDOWN_SHADE) > 20_000 for plot in plots] == [True, False, False]

    with open(out / "case_plots.csv", encoding="utf-8-sig", newline="") as file:
        listed = list(csv.DictReader(file))
    assert [row["path"] for row in listed] == list(map(str, plots))
    assert list(listed[0].items())[:4] == [
        ("case_id", "'" + rows[0]["case_id"]),
        ("task_name", "'@x"),
        ("prm_backend", "recorded"),
        ("policy_model", "default"),
    ]
    summary = (out / "visualization_report.md").read_text()
    for line in ("Scored: 4", "Successes: 2", "Success threshold: 0.99", "Plots: 3"):
        assert f"- {line}\n" in summary
