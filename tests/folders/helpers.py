from pathlib import Path

from tests.support import REPOSITORY

# The worker imports the judge, and the judge the test helpers.
WITH_FRAME_JUDGE = ["--plugins", Path(__file__).with_name("frame_judge.py")]
ENVIRONMENT = {"PYTHONPATH": str(REPOSITORY)}


def cases_of(run):
    return [result.case for result in run.results]


def facts(cases, *fields):
    return [tuple(getattr(case, field) for field in fields) for case in cases]


def warning(run, code):
    [found] = [warning for warning in run.warnings if warning.code == code]
    return found


def view_files(case):
    return {view: path.stem for view, path in case.videos.items()}
