import logging
from logging.handlers import BufferingHandler
from pathlib import Path

import prm_judge
from tests.support import REPOSITORY

# The worker imports the judge, and the judge the test helpers.
WITH_FRAME_JUDGE = ["--plugins", Path(__file__).with_name("frame_judge.py")]
ENVIRONMENT = {"PYTHONPATH": str(REPOSITORY)}


def load(source, **options):
    return prm_judge.load_cases(source, instruction="lift", **options)


def said_by(source, **options):
    """What is understood of a source."""
    log, handler = logging.getLogger("prm_judge"), BufferingHandler(100)
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        load(source, **options)
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
    return " ".join(record.getMessage() for record in handler.buffer)


def cases_of(run):
    return [result.case for result in run.results]


def facts(cases, *fields):
    return [tuple(getattr(case, field) for field in fields) for case in cases]


def warning(run, code):
    [found] = [warning for warning in run.warnings if warning.code == code]
    return found


def view_files(case):
    return {view: path.stem for view, path in case.videos.items()}
