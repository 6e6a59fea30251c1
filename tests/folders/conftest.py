import functools
import json
import os

import pytest

import prm_judge
from prm_judge.prm.base import CaseInputs
from tests.folders.frame_judge import FrameJudge
from tests.support import encode_video, numbered_frames, warning_codes


def padding(text):
    return (8 + len(data := os.fsencode(text))).to_bytes(4, "big") + b"free" + data


@pytest.fixture(scope="session")
def _video_bytes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("video")
    return functools.cache(
        lambda length: encode_video(folder / "0.mp4", numbered_frames(range(length))).read_bytes()
    )


@pytest.fixture
def make(tmp_path, _video_bytes):
    """Make a folder with videos at the given paths, and `files` as JSON or, if text, as is.
    `lengths` gives more videos, each with its number of frames."""

    def make(name, *videos, files=None, lengths=None):
        lengths = dict.fromkeys(videos, 10) | (lengths or {})
        # A box of padding tells the files apart, or they would be counted once.
        contents = {p: _video_bytes(n) + padding(f"{name}/{p}") for p, n in lengths.items()}
        for path, value in (files or {}).items():
            contents[path] = (value if isinstance(value, str) else json.dumps(value)).encode()
        for path, content in contents.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_bytes(content)
        return tmp_path / name

    return make


@pytest.fixture
def check(tmp_path_factory):
    """The dry run, without opening the videos."""

    class Blind(FrameJudge):
        def case_inputs(self, case):
            return CaseInputs()

    def check(source, **options):
        root = tmp_path_factory.mktemp("dry")
        return prm_judge.check(source, prm=Blind(), run_root=root, **options)

    return check


@pytest.fixture
def to_report(tmp_path_factory, check):
    """Judge a folder. Its dry run's manifest must hold the same cases."""

    def to_report(source, **options):
        root = tmp_path_factory.mktemp("run")
        run = prm_judge.run(source, prm=FrameJudge(), run_root=root, **options)
        assert [result.error for result in run.results] == [None] * len(run.results)
        assert "plugin_failed" not in warning_codes(run), run.warnings
        assert (root / "visualizations" / "report.html").is_file()
        cases = [result.case for result in run.results]
        assert prm_judge.load_cases(check(source, **options).manifest) == cases
        assert {key for w in run.warnings for key in w.cases} <= {case.key for case in cases}
        return run

    return to_report
