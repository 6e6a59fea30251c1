"""What `prmjudge fit` prints."""

import shlex
from collections.abc import Iterator

import attrs

from prm_judge.reviews import IMPORTED
from prm_judge.schema import UNNAMED
from prm_judge.text import count, listed
from prm_judge_embedding._fitted.command import Fit, FitOptions
from prm_judge_embedding._fitted.scores import Accuracy
from prm_judge_embedding._fitted.task import TaskReport

_MOST_DOUBTS, _ENOUGH_TIMED = 5, 3


def render(fit: Fit, options: FitOptions) -> str:
    remarks = [f"{task.name}: {remark}" for task in fit.tasks for remark in _remarks(task)]
    remarks += [f"{name} was not fitted. {reason}" for name, reason in fit.skipped.items()]
    if options.labels:
        remarks.append("If you chose the labelled rollouts at random, add --random-labels below.")
    if fit.replaced:
        remarks.append(
            "The judge that was there had labels that this fit lacks, so it is kept. To learn from "
            f"both, repeat this command with --prm-path {shlex.quote(str(fit.replaced))}."
        )
    parts = [
        f"Fitted {count(len(fit.tasks), 'task')} into {fit.folder}.",
        "\n".join(_table(fit)),
        "Accuracy is balanced over successes and failures, out of fold, with a 95% interval.",
        "\n".join(remarks),
        f"Next: {shlex.join(_next_command(fit, options))}",
    ]
    return "\n\n".join(filter(None, parts))


def in_brief(fit: Fit) -> str:
    """For a page, which has a button for the doubted labels."""
    lines = []
    for task in fit.tasks:
        remarks = list(_remarks(attrs.evolve(task, doubts=[], accuracy_across_policies=None)))
        if one := task.accuracy:
            remarks[:0] = [
                f"on labels that it had not seen, it is right {one.value:.0%} of the time "
                f"({one.low:.0%} to {one.high:.0%}), with successes and failures weighed alike."
            ]
        said = " ".join(remark[0].upper() + remark[1:] for remark in remarks)
        lines.append(said if task.name == UNNAMED else f"{task.name}: {said}")
    return "\n".join(
        [*lines, *(f"{name} is not fitted. {why}" for name, why in fit.skipped.items())]
    )


def _table(fit: Fit) -> Iterator[str]:
    baseline = "earlier fit" if fit.baseline == "fitted" else fit.baseline or "guessing"
    rows = [["Task", "Successes", "Failures", "Demos", "Accuracy", f"Baseline ({baseline})"]]
    for task in fit.tasks:
        counts = map(str, (task.successes, task.failures, task.demonstrations))
        other = _shown(task.baseline) if fit.baseline else "0.50"
        rows.append([task.name, *counts, _shown(task.accuracy), other])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _shown(one: Accuracy | None) -> str:
    return f"{one.value:.2f} [{one.low:.2f}, {one.high:.2f}]" if one else "unknown"


def _remarks(task: TaskReport) -> Iterator[str]:
    if task.accuracy is None:
        yield "its only successes are demonstrations, so its accuracy is unknown. Label some."
    elif not task.beats_guessing:
        yield (
            "these labels don't show that the judge beats guessing. Label more, "
            "and check that the last frame shows the outcome."
        )
    if task.stage_accuracy:
        yield f"the furthest stage is exactly right in {_shown(task.stage_accuracy)} of its labels."
        if task.unseen_stages:
            yield (
                f"no label ends at {listed(task.unseen_stages)}, so the judge will mistake "
                "rollouts that do. Label some, if there are any."
            )
        if task.timed < _ENOUGH_TIMED:
            yield f"mark the moments of {_ENOUGH_TIMED} successes, and the stages will be sharper."
    if across := task.accuracy_across_policies:
        yield f"with whole policies held out, its accuracy is {_shown(across)}."
    if task.first_frame_tells:
        yield (
            f"the first frame already gives the outcome away (AUROC {task.first_frame_auroc:.2f}), "
            "so the judge may be reading the set-up. Label both outcomes from each set-up."
        )
    if task.doubts and task.beats_guessing:
        lines = [
            f"\n  {doubt.key}: labelled {doubt.label}, but {doubt.probability:.0%} likely a success"
            for doubt in task.doubts[:_MOST_DOUBTS]
        ]
        more = len(task.doubts) - len(lines)
        rest = f"\n  and {more:,} more" if more else ""
        doubted = count(len(task.doubts), "label")
        yield f"the judge doubts {doubted}. Look again:{''.join(lines)}{rest}"


def _next_command(fit: Fit, options: FitOptions) -> list[str]:
    words = ["prmjudge", "run", *fit.selection, "--prm", "fitted", "--prm-path", str(fit.folder)]
    labels = [*options.labels]
    if options.run_root and fit.baseline in (None, "fitted"):
        words += ["--run-root", str(options.run_root)]
    else:
        # A run keeps to one judge, so its labels go to a new one, in their order of precedence.
        kept = [path for path in fit.label_files if path.name == IMPORTED]
        labels = [*kept, *labels, *(path for path in fit.label_files if path not in kept)]
    return words + [word for path in labels for word in ("--labels", str(path))]
