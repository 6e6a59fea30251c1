import pytest

import prm_judge
from tests.core.jobs import Job
from tests.support import CORE_ONLY, write_jsonl


@pytest.fixture
def score(tmp_path):
    """Run recorded curves, given as lists or as manifest fields, with the default metrics alone."""

    def run(*curves, **options):
        rows = [curve if isinstance(curve, dict) else {"progress": curve} for curve in curves]
        rows = [{"case_id": f"c{i}", "task": "stack", **row} for i, row in enumerate(rows)]
        manifest = write_jsonl(tmp_path / "cases.jsonl", rows)
        options = {"prm": "recorded", "plugins": CORE_ONLY, **options}
        return prm_judge.run(manifest, run_root=tmp_path / "run", **options)

    return run


@pytest.fixture
def job(tmp_path, monkeypatch):
    return Job(tmp_path, monkeypatch)
