"""How much labelling is left, which the verdicts alone decide."""

from prm_judge.plugin import Site
from prm_judge.results import Run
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
    steps = [verdict.next_step for verdict in run.verdicts]
    asking = max((s for s in steps if s.kind == "label"), key=lambda s: s.count or 0, default=None)
    unlabelled = sum(result.label is None for result in run.results)
    judge = site.jobs().get("judge")
    awaits_a_fit = judge and judge.state == "working" and any(s.kind == "fit" for s in steps)
    return {
        "labelled": len(run.results) - unlabelled,
        "left": asking.count if asking else 0,
        "seconds": asking.seconds if asking else None,
        "is_all": asking is not None and asking.count == unlabelled,
        "is_enough": bool(steps) and asking is None and not awaits_a_fit,
    }
