"""A rubric that is typed on the labelling page."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from prm_judge import PrmJudgeError
from prm_judge.reviews import check_rubrics
from prm_judge.rubrics import Rubric, Rubrics, read_rubrics, write_rubrics
from prm_judge.schema import EvalCase
from prm_judge.supplied import task_key

log = logging.getLogger("prm_judge")
_FAULT = re.compile(r": stage(?:_times)?: (.*?\.)(?: |$)", re.MULTILINE)


def save_rubric(root: Path, cases: Sequence[EvalCase], text: str, task: str) -> None:
    """For every task if `task` is empty. An empty `text` removes it. Raises `ValueError`."""
    rubrics = read_rubrics(root)
    if text.strip():
        rubrics = rubrics.with_rubric(Rubric.parse(text), task)
    else:
        rubrics = Rubrics({k: one for k, one in rubrics.by_task.items() if k != task_key(task)})
    try:
        check_rubrics(root, cases, rubrics)
    except PrmJudgeError as error:
        # The whole message names files and cases, and so may name a policy.
        log.warning("The stages were not saved. %s", error)
        fault = f": {found[1]}" if (found := _FAULT.search(str(error))) else "."
        raise ValueError(
            f"the labels so far contradict these stages{fault} Keep the stages that they use, in "
            "their order. The server's terminal lists the labels."
        ) from None
    write_rubrics(root, rubrics)


def has_own_rubric(rubrics: Rubrics, case: EvalCase) -> bool:
    return task_key(case.task_name) in rubrics.by_task
