import pytest

import prm_judge
from prm_judge.files import append_jsonl


def test_a_correction_counts_alike_in_the_verdict_the_methods_and_the_gate(tmp_path):
    rows = [
        {"case_id": f"{model}{trial}", "model": model, "task": "lift", "progress": [1, 1, 1]}
        for model in "ab"
        for trial in range(4)
    ]
    root = prm_judge.run(
        rows, prm="recorded", run_root=tmp_path, plugins="no:report_html", success_threshold=0.99
    ).root
    append_jsonl(root / "labels.jsonl", {"case_id": "b0", "label": "failure", "settles": True})
    run = prm_judge.open_run(root)
    assert {s.model: s.success for s in run.verdicts[0].policies} == {"a": 1, "b": 0.75}
    assert "but for 1 labelled rollout" in run.summary["methods"]
    assert prm_judge.gate(root, new="b", against="a")["difference"] == pytest.approx(-0.25)
