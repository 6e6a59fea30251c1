import pytest

import prm_judge
from tests.support import CORE_ONLY, write_jsonl

FORMULA = '=HYPERLINK("x")'
ROWS = [
    {"model": "pi0", "progress": [0, 0.5, 1, 1, 1], "label": 1, "step": 100, "note": FORMULA},
    {"model": "pi0", "progress": [0, 0.2, 0.2], "timestamps": [0, 1, 2], "note": "{=1+1}"},
    {"model": "a|<b>/..", "progress": [0, 0.1], "metadata": {"MP": 7, "lab": {"room": "é"}}},
    {"model": "a|<b>/..", "progress": [None], "note": 3, FORMULA: -1},
]


@pytest.fixture
def run(tmp_path):
    rows = [{"case_id": f"c{i}", "task": "stack", "trial": i, **row} for i, row in enumerate(ROWS)]
    manifest = write_jsonl(tmp_path / "cases.jsonl", rows)
    options = {"prm": "recorded", "plugins": CORE_ONLY, "allow_partial": True}
    options["success_threshold"] = 0.99
    return prm_judge.run(manifest, run_root=tmp_path / "run", **options)
