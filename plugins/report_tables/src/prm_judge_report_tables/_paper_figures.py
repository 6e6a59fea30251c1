"""One benchmark's figures for a paper: as cells, as rows of CSV, and what their marks mean."""

import statistics
from collections.abc import Iterator, Mapping, Sequence

import attrs

from prm_judge.grouping import grouped
from prm_judge.results import OutcomeFigure, Row, Run, Verdict
from prm_judge_report_tables import _measures
from prm_judge_report_tables._grid import DASH, SIGNIFICANT, UNCHECKED, Cell
from prm_judge_report_tables._leaderboard import number
from prm_judge_report_tables._measures import MEASURES

Figures = Mapping[tuple[str, str | None], OutcomeFigure]
"""By policy and task. The task None has the mean."""


@attrs.frozen
class Benchmark:
    name: str
    suffix: str
    """What a title says of it: nothing, if the run has no other."""
    models: Sequence[str]
    """Best first."""
    verdict: Verdict | None
    figures: Mapping[str, Figures]
    tests: Mapping[str, Sequence[Row]]
    """Both are by measure."""
    rollouts: Mapping[str, int]
    """By policy, those of the tasks that the verdict is about."""

    @property
    def deciding(self) -> str:
        return self.verdict.measure if self.verdict else "success"

    def leader(self, measure: str) -> str | None:
        """Only the measure that decides names one."""
        is_named = measure == self.deciding and measure in self.tests
        return self.verdict.leader if self.verdict and is_named else None

    def behind_the_best(self, measure: str) -> tuple[str | None, set[str]]:
        """The policy with the best mean, and those that it is shown to lead."""
        if measure not in self.tests:
            return None, set()
        own, sign = self.figures[measure], 1 if MEASURES[measure].better == "higher" else -1
        means = {
            model: sign * value
            for model in self.models
            if (model, None) in own and (value := own[model, None].value) is not None
        }
        best = next(iter(means)) if measure == self.deciding else max(means, key=means.__getitem__)
        return best, {loser for won, loser in _measures.wins(self.tests[measure]) if won == best}

    def size(self, figure: OutcomeFigure) -> int:
        if figure.task is not None:
            return figure.rollouts
        return min(figure.rollouts, self.rollouts.get(figure.model, figure.rollouts))

    def successes(self, figure: OutcomeFigure) -> int | None:
        """The k of k/n, if every outcome is labelled and the figure is just that ratio."""
        size = self.size(figure)
        if figure.value is None or figure.successes is None:
            return None
        is_counted = size == figure.rollouts == figure.labelled == figure.known
        is_ratio = abs(figure.value - figure.successes / size) < 1e-9
        return figure.successes if is_counted and is_ratio else None

    def cell(self, figure: OutcomeFigure | None) -> Cell:
        if figure is None or figure.value is None:
            return Cell(DASH)
        metric = MEASURES.get(figure.measure, MEASURES["success"])
        successes, size = self.successes(figure), self.size(figure)
        ends = number(figure.ci_low, metric), number(figure.ci_high, metric)
        return Cell(
            number(figure.value, metric),
            f"n={size}" if successes is None else f"{successes}/{size}",
            ends if all(ends) else None,
            UNCHECKED if figure.source == "judge" else "",
        )

    def means(self, measure: str) -> list[Cell]:
        """Each policy's, with the marks of the tests."""
        leader, (_, behind) = self.leader(measure), self.behind_the_best(measure)
        cells = {m: self.cell(self.figures[measure].get((m, None))) for m in self.models}
        return [
            attrs.evolve(
                cell,
                marks=(SIGNIFICANT if model in behind else "") + cell.marks,
                is_bold=model == leader,
            )
            for model, cell in cells.items()
        ]

    def rows(self, measure: str) -> Iterator[Row]:
        """Unrounded, and one for each figure."""
        leader, (best, behind) = self.leader(measure), self.behind_the_best(measure)
        for (model, task), figure in self.figures.get(measure, {}).items():
            has_value = figure.value is not None
            row = {"benchmark": self.name, "model": model, "task": task, "measure": measure}
            row |= {key: getattr(figure, key) for key in ("value", "ci_low", "ci_high")}
            yield (
                row
                | {"successes": self.successes(figure), "rollouts": self.size(figure)}
                | {"labelled": min(figure.labelled, self.size(figure))}
                | {"source": figure.source if has_value else None}
                | {"median_of_successes": figure.median if has_value else None}
                | {"leads": True if task is None and model == leader else None}
                | {"behind": best if task is None and model in behind else None}
            )

    def legend(self, figures: Sequence[OutcomeFigure | None]) -> Iterator[str]:
        """What it takes to read the cells of these figures."""
        shown = [figure for figure in figures if figure and figure.value is not None]
        counted = {self.successes(figure) is not None for figure in shown}
        if any(figure.ci_low is not None for figure in shown):
            yield "Brackets hold 95% intervals."
        if True in counted:
            yield "k/n counts labelled rollouts" + (
                "; n alone is the rollouts behind any other figure." if False in counted else "."
            )
        elif counted:
            yield "n counts rollouts."
        if any(figure.source == "corrected" for figure in shown):
            yield "Where only a random sample is labelled, a figure is an estimate, not a count."
        if any(f.source == "labels" and f.labelled < f.rollouts for f in shown):
            yield "Some rollouts have no label."
        if any(figure.source == "judge" for figure in shown):
            yield f"{UNCHECKED} Unchecked: it rests on the judge, not on labels."
        if len(shown) < len(figures):
            yield "A dash: not run, or too little is known."

    def test_legend(self, measure: str) -> Iterator[str]:
        if self.verdict is None or len(self.models) < 2:
            return
        best, behind = self.behind_the_best(measure)
        if self.leader(measure):
            yield "Bold: significantly ahead of every other policy."
        if behind:
            yield f"{SIGNIFICANT} Significantly behind {best} (p < 0.05, adjusted for all pairs)."
        elif best:
            yield f"No policy is significantly behind {best}."
        else:
            yield "No difference is tested."
        ending = "" if measure == self.deciding else ", not this one"
        yield f"The measure that decides is {_measures.NAMES[self.deciding]}{ending}."


def benchmarks(run: Run) -> list[Benchmark]:
    boards = grouped(run.ranked(run.leaderboard), lambda row: row["benchmark"])
    figures = grouped([*run.outcomes, *_progress(run)], lambda figure: figure.benchmark)
    verdicts, tests = {v.benchmark: v for v in run.verdicts}, _measures.tests_of(run)
    return [
        Benchmark(
            name,
            f" on {name}" if len(boards) > 1 else "",
            [row["model"] for row in rows],
            verdict := verdicts.get(name),
            {
                measure: {(figure.model, figure.task): figure for figure in own}
                for measure, own in grouped(figures[name], lambda figure: figure.measure).items()
            },
            {measure: tests[name, measure] for measure in MEASURES if (name, measure) in tests},
            {standing.model: standing.rollouts for standing in verdict.policies} if verdict else {},
        )
        for name, rows in boards.items()
    ]


def _progress(run: Run) -> Iterator[OutcomeFigure]:
    """The verdict has only the mean, so a task's figure is a plain average with no interval."""
    if "progress" not in _measures.deciding(run):
        return
    policies = grouped(run.scored, lambda result: (result.case.benchmark, result.case.model))
    for row in run.ranked(run.leaderboard):
        if mean := run.figure_of(row, "progress"):
            yield mean
            tasks = grouped(policies[mean.benchmark, mean.model], lambda r: r.case.task_name)
            for task, own in tasks.items():
                value, size = statistics.fmean(r.final_progress or 0 for r in own), len(own)
                yield attrs.evolve(
                    mean, task=task, value=value, ci_low=None, ci_high=None, rollouts=size
                )
