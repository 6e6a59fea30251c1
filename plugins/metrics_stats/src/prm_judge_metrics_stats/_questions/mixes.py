"""A lead that is only one of the mix of conditions (Simpson's paradox)."""

from prm_judge.grouping import grouped
from prm_judge.results import CaseResult
from prm_judge_metrics_stats._methods.design import Pairing
from prm_judge_metrics_stats._questions.fields import is_task, value_of
from prm_judge_metrics_stats._questions.policies import Competitors, basis_of, difference_in
from prm_judge_metrics_stats._questions.standings import Benchmark


def better_everywhere(benchmark: Benchmark, field: str) -> str | None:
    """A rival that the first policy leads, though it is ahead of it under no value of the field."""
    first, measure = benchmark.standings[0].model, benchmark.measure
    beaten = [row.rival_of(first) for row in benchmark.deciding if row.leader == first]

    def by_value(model: str) -> dict[str | None, list[CaseResult]]:
        return grouped(benchmark.policies[model].rollouts, lambda r: value_of(r.case, field))

    own = by_value(first)
    for rival in beaten if len(own) > 1 and not is_task(field) else ():
        theirs, gaps = by_value(rival), []
        for value in own.keys() & theirs.keys():
            named = [(first, own[value]), (rival, theirs[value])]
            a, b = Competitors(named, None, gauge=benchmark.contest.competitors.gauge).policies
            if (pairing := Pairing.of(a.design, b.design)).shared.any():
                basis = basis_of(measure, (a, b), pairing.shared)
                gaps.append(difference_in(basis, pairing, a, b).interval.value[0])
        if len(gaps) > 1 and all(gap <= 0 for gap in gaps):
            return rival
    return None
