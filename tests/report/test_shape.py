"""The data that Python puts in the page have the shape that the page's scripts are checked by."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import prm_judge
import prm_judge_report_html
from tests.report.helpers import RICH_PLUGIN, make_run
from tests.report.rich_plugin import RichJudge
from tests.report.test_alike import fitted  # noqa: F401
from tests.support import REPOSITORY, encode_video, numbered_frames, program, write_jsonl

DECLARED = Path(prm_judge_report_html.__file__).parent / "static" / "data.d.ts"


def data_of(run):
    page = (run.report_dir / "report.html").read_text()
    return re.search(r'id="run-data">(.*?)</script>', page, re.DOTALL)[1]


def keys_in(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return set(value if isinstance(value, dict) else ()).union(*map(keys_in, inner))


@pytest.mark.slow
def test_the_pages_data_have_the_declared_keys_and_types(study, fitted, tmp_path):  # noqa: F811
    encode_video(tmp_path / "a.mp4", numbered_frames(range(300)), fps=30)
    marks = [{"label": "success", "interventions": 1}, {"label": "success", "time_to_success": 2}]
    rows = [
        {"case_id": n, "model": "ab"[n % 2], "video": "a.mp4"} | marks[n // 2] for n in range(4)
    ]
    rich = make_run(tmp_path, rows, prm=RichJudge(), plugins=[RICH_PLUGIN])
    named = shutil.copytree(fitted.root, tmp_path / "named")
    write_jsonl(named / "labels.jsonl", [{"case_id": "drop_2", "group_reason": "dropped"}])
    failed = {"case_id": 0, "video": "../a.mp4", "label": "failure", "reason": "dropped"}
    unjudged = make_run(tmp_path / "unjudged", [failed], prm="none")
    pages = list(map(data_of, (study, prm_judge.report(named), rich, unjudged)))
    lines = [f'import type {{ Run }} from "{DECLARED.with_name("data.js")}";']
    lines += [f"export const run{n}: Run = {data};" for n, data in enumerate(pages)]
    (tmp_path / "runs.ts").write_text("\n".join(lines))
    settings = {"extends": str(REPOSITORY / "tsconfig.json"), "include": ["runs.ts"]}
    (tmp_path / "tsconfig.json").write_text(json.dumps(settings))

    # The type checker refuses a key that is not declared, and the lack of one that must be there.
    tsc = program(str(REPOSITORY / "node_modules" / ".bin" / "tsc"))
    checked = subprocess.run([tsc, "-p", tmp_path], capture_output=True, text=True)
    assert (checked.returncode, checked.stdout[:3000]) == (0, "")

    written = DECLARED.read_text().partition("// What data.js makes of it.")[0]
    optional = set(re.findall(r"^  (\w+)\?:", written, re.MULTILINE))
    assert optional - keys_in(list(map(json.loads, pages))) == set()
