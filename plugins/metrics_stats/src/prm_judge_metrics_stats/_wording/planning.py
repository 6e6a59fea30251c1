"""What `prmjudge plan` prints."""

from prm_judge.results import Row
from prm_judge_metrics_stats._options import PlanOptions
from prm_judge_metrics_stats._wording.sentences import amount, points


def plan_lines(found: Row, options: PlanOptions) -> list[str]:
    stronger, weaker = options.rates
    with_judge = f"A judge of AUROC {options.auroc:g} saves no labels here."
    if found["labels"] < found["trials"]:
        with_judge = (
            f"With a judge of AUROC {options.auroc:g} and {found['trials_with_judge']:,} trials of "
            f"each, {found['labels']:,} random labels of each are enough."
        )
    gap = f"{points(options.gap)} ({stronger:.0%} against {weaker:.0%})"
    if options.measure == "credit":
        gap += f" in credit, if one rollout's varies by {points(options.spread)}"
    elif options.measure == "time":
        gap, spread = (
            amount(options.time_limit, share) if options.time_limit else f"{share:.0%} of the limit"
            for share in (options.gap, options.spread)
        )
        gap += f" in time to success, if one rollout's varies by {spread}"
    return [
        f"Plan on {found['trials']:,} labelled trials of each policy to find a gap of "
        f"{gap}, four times in five.",
        f"With `prmjudge watch`, half of such runs stop by {found['watched_median']:,} trials and "
        f"four in five by {found['watched_most']:,}; a larger gap stops it sooner.",
        with_judge,
        "The same start for each policy, as `trial`, usually takes fewer.",
    ]
