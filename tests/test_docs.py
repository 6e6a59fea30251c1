"""The manual's commands run, and its links and quoted code are true."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support import REPOSITORY, read_json

pytestmark = pytest.mark.slow

TUTORIAL = REPOSITORY / "docs" / "plugins.md"
PAGES = sorted(
    page
    for pattern in ("README.md", "docs/*.md", "plugins/*/README.md", "examples/README.md")
    for page in REPOSITORY.glob(pattern)
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def name_of(page):
    return str(page.relative_to(REPOSITORY))


@pytest.fixture
def clone(tmp_path):
    """Looks like the repository's root, but what commands write stays out of it."""
    for folder in ("examples", "tests"):
        (tmp_path / folder).symlink_to(REPOSITORY / folder)
    (tmp_path / "eval").mkdir()
    for script in ("run_eval.sh", "run_judge.py"):
        (tmp_path / "eval" / script).write_bytes((REPOSITORY / "eval" / script).read_bytes())
    return tmp_path


def execute(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


# Blocks that need a large model, a server or the user's own files are marked `sh` instead.
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "bash")], ids=name_of)
def test_commands_run(page, clone):
    execute(["bash", "-euo", "pipefail", "-c", "".join(blocks(page, "bash"))], clone)


def test_the_tutorial_quotes_the_example_plugin_and_its_notebook_runs(clone):
    _, _, *quoted, notebook = blocks(TUTORIAL, "python")
    source = "".join(file.read_text() for file in (REPOSITORY / "examples/plugin").rglob("*.py"))
    for block in quoted:
        assert block in source or textwrap.indent(block, "    ") in source, block
    assert len(execute([sys.executable, "-c", notebook], clone).splitlines()) > 3


def test_the_tutorials_files_work_as_written(clone):
    judge, metric, *_ = blocks(TUTORIAL, "python")
    assert judge in (REPOSITORY / "examples/plugin/pixel_judge.py").read_text()
    (clone / "half_time.py").write_text(metric)
    [command] = [block for block in blocks(TUTORIAL, "sh") if "half_time.py" in block]
    execute(["bash", "-c", command], clone)
    [summary] = map(read_json, clone.glob("eval/results/*/run_summary.json"))
    assert any(row["intervals"]["T50"] for row in summary["metrics"]["leaderboard"])
    assert summary["comparisons"] and summary["audit"]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
