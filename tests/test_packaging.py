"""Installs as users make them: in a fresh venv, outside the checkout."""

import json
import os
import subprocess
import sys

import openpyxl
import pytest

from tests.private_names import private_uses
from tests.support import EXAMPLES, REPOSITORY

pytestmark = pytest.mark.slow

tomllib = pytest.importorskip("tomllib", reason="reading pyproject.toml needs Python 3.11")
PLUGINS = sorted(path.parent for path in REPOSITORY.glob("plugins/*/pyproject.toml"))


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def test_the_root_declares_exactly_what_its_plugins_do():
    root = project(REPOSITORY)
    bundled, separate = (root["entry-points"][g] for g in ("prm_judge", "prm_judge.separate"))
    own = {folder.name: project(folder) for folder in PLUGINS}
    assert bundled | separate == {
        name: module
        for p in own.values()
        for name, module in p["entry-points"]["prm_judge"].items()
    }
    core = f"prm-judge~={root['version']}"
    assert all(p["version"] == root["version"] and core in p["dependencies"] for p in own.values())
    needed = {requirement for name in bundled for requirement in own[name]["dependencies"]}
    listed = (REPOSITORY / "pyproject.toml").read_text().partition("# For the bundled plugins:")[2]
    for_plugins = set(tomllib.loads(f"x = [{listed.partition(']')[0]}]")["x"])
    assert for_plugins <= needed - {core} <= set(root["dependencies"])


class Venv:
    def __init__(self, folder):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)

    def __call__(self, program, *arguments, status=0):
        command = [self.folder / "venv" / "bin" / program, *arguments]
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.folder, env=env)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def plugins(self):
        return {
            plugin["name"]: plugin for plugin in json.loads(self("prmjudge", "plugins", "--json"))
        }

    def judge(self, name, *flags, status=0):
        manifest = EXAMPLES / "cases.jsonl"
        arguments = ("--manifest", manifest, "--run-root", self.folder / name, *flags)
        return self("prmjudge", "run", *arguments, status=status)

    def remove_ours(self):
        frozen = self("pip", "list", "--format=freeze").split()
        ours = [line.partition("==")[0] for line in frozen if line.startswith("prm-judge")]
        if ours:
            self("pip", "uninstall", "--yes", *ours)
        assert not list(self.folder.glob("venv/lib/*/site-packages/prm_judge*"))


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for source in (REPOSITORY, *PLUGINS):
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
        subprocess.run(build, cwd=source, check=True, capture_output=True)
    return {wheel.name.partition("-")[0]: wheel for wheel in folder.iterdir()}


@pytest.fixture(scope="module")
def shared_venv(tmp_path_factory):
    return Venv(tmp_path_factory.mktemp("elsewhere"))


@pytest.fixture
def venv(shared_venv):
    """Keeps the third-party libraries between tests, as they are slow to install."""
    shared_venv.remove_ours()
    return shared_venv


def test_from_wheels(venv, wheels):
    venv("pip", "install", wheels["prm_judge"])
    assert "report.html" in venv.judge("wheel", "--prm", "recorded")
    assert (venv.folder / "wheel" / "metrics.xlsx").is_file()
    assert list(venv.folder.glob("venv/lib/*/site-packages/prm_judge/py.typed"))
    assert "prm_vlm" not in venv.plugins() and "prm_dopamine" not in venv.plugins()
    assert "candidate leads" in venv("prmjudge", "run", EXAMPLES / "nightly" / "2026-03-07.csv")
    assert f"pip install {wheels['prm_judge_dopamine']}" in venv.judge(
        "x", "--eval-mode", "forward", status=2
    )
    assert "prm_judge_cases_folders" in venv.judge(
        "x", "--prm", "recorded", "--manifest", ".", status=2
    )

    venv("pip", "install", wheels["prm_judge_vlm"], wheels["prm_judge_recorded"])
    plugins = venv.plugins()
    assert plugins["prm_vlm"]["provides"][0]["name"] == "vlm"
    assert plugins["prm_recorded"]["distribution"] == "prm-judge-recorded"
    venv("pip", "uninstall", "--yes", "prm-judge-recorded")
    assert venv.plugins()["prm_recorded"]["error"] is None


def test_from_a_git_url(venv):
    url = f"git+file://localhost{REPOSITORY}"
    venv("pip", "install", url)
    assert "report.html" in venv.judge("git", "--prm", "recorded")
    hint = venv.judge("x", "--prm", "vlm", "--vlm-model", "any", status=2)
    requirement = hint.partition("pip install ")[2].split()[0].strip("'")
    assert requirement.startswith("git+") and "prm_vlm" not in venv.plugins()
    venv("pip", "install", requirement)
    assert venv.plugins()["prm_vlm"]["error"] is None


def test_a_third_party_plugin_turns_up_everywhere(venv):
    venv("pip", "install", REPOSITORY, EXAMPLES / "plugin")
    assert "--pixels-stride" in venv("prmjudge", "run", "--prm", "pixels", "--help")
    venv.judge("pixels", "--prm", "pixels", "--pixels-stride", "8", "--limit", "6")
    workbook = openpyxl.load_workbook(venv.folder / "pixels" / "metrics.xlsx")
    header, *rows = workbook["Cases"].values
    assert any(row[header.index("T50")] for row in rows)
    assert "Time to halfway" in (venv.folder / "pixels/visualizations/report.html").read_text()
    venv("python", "-c", "from prm_judge.testing import check_judge; check_judge('pixels')")


@pytest.mark.parametrize(
    "source",
    [
        "from prm_judge._store.records import Record",
        "from prm_judge.reviews import _line",
        "from prm_judge import reviews as r\nr._line()",
        "import prm_judge\nprm_judge._app",
    ],
)
def test_the_import_rules_see_a_private_name(source):
    assert private_uses(source, "prm_judge")
    assert not private_uses(source.replace("._", ".").replace(" _", " "), "prm_judge")
