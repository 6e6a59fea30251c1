"""How much labelling is left, which the verdicts alone decide."""

from prm_judge.plugin import Site
from prm_judge.results import NextStep, Run
from prm_judge_review._http import Message


def progress(site: Site) -> Message:
    """For the blind page: it holds counts, and nothing of who leads."""
    if site.setup and not site.setup.is_confirmed:
        return {"is_ready": False}
    jobs = [job for name, job in site.jobs().items() if name == "judge" or job.state == "failed"]
    return {
        "is_ready": True,
        "is_guided": site.setup is not None,
        "jobs": [{"state": job.state, "text": job.text} for job in jobs],
        **labels_left(site, site.run()),
    }


def labels_left(site: Site, run: Run) -> Message:
    asking, judge = _asking(run), site.jobs().get("judge")
    asks_for_a_fit = any(verdict.next_step.kind == "fit" for verdict in run.verdicts)
    awaits_a_fit = asks_for_a_fit and judge and judge.state == "working"
    return {
        "labelled": sum(result.label is not None for result in run.results),
        "left": asking.count if asking else 0,
        "seconds": asking.seconds if asking else None,
        "is_all": asks_for_all(run),
        "is_enough": bool(run.verdicts) and asking is None and not awaits_a_fit,
    }


def asks_for_all(run: Run) -> bool:
    """Whether the next step is to label all that are left, of those that could be judged."""
    unlabelled = sum(result.label is None and result.error is None for result in run.results)
    return (asking := _asking(run)) is not None and (asking.count or 0) >= unlabelled


def _asking(run: Run) -> NextStep | None:
    steps = (verdict.next_step for verdict in run.verdicts if verdict.next_step.kind == "label")
    return max(steps, key=lambda step: step.count or 0, default=None)
