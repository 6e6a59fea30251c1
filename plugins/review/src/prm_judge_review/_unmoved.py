"""Why a correction has moved no figure."""

from prm_judge.results import CaseResult, Run


def why_unmoved(key: str, before: Run, after: Run) -> str:
    """Empty if it has moved its policy's success rate."""
    old, new = _result(before, key), _result(after, key)
    if old is None or new is None or _rate(before, old) != _rate(after, new):
        return ""
    if old.success == new.success:
        return "The success rate stays, as the rollout already counted as that."
    label = new.outcome.label
    has_sample = any(
        one.outcome.label and one.outcome.label.drawn == "random" for one in after.results
    )
    if has_sample and label and label.drawn != "random":
        return (
            "The success rate stays: it rests on the random sample, and a label that you picked "
            "only bounds it. Label more of the sample to move it."
        )
    return "The success rate stays, as it rests on the policy's other rollouts."


def _result(run: Run, key: str) -> CaseResult | None:
    return next((result for result in run.results if result.key == key), None)


def _rate(run: Run, result: CaseResult) -> float | None:
    """As far as the report shows it."""
    figure = run.figure_of(
        {"benchmark": result.case.benchmark, "model": result.case.model}, "success"
    )
    return None if figure is None or figure.value is None else round(figure.value, 3)
