"""What the comparisons had to leave out: unshared tasks, unmatched trials and failed cases."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from prm_judge._kit.words import count, listed
from prm_judge.results import CaseResult, Column, Row, Run, Table
from prm_judge_metrics_stats._moments import Mask
from prm_judge_metrics_stats._pairing import Pairing, Policy

SECTION = "Comparisons"


class Caveats:
    def __init__(self) -> None:
        self._lacking: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._unmatched: dict[tuple[str, str], tuple[Policy, Mask]] = {}
        self._failed: dict[tuple[str, str], int] = {}
        self._some_paired = self._some_unpaired = False

    def note(self, benchmark: str, tasks: Sequence[str], pairing: Pairing) -> Row:
        """Remember one pair's gaps, and return them as keys of its comparisons."""
        gaps: Row = {}
        for side, policy, rival, lone in (
            ("a", pairing.a, pairing.b, pairing.unmatched_a),
            ("b", pairing.b, pairing.a, pairing.unmatched_b),
        ):
            key = benchmark, policy.name
            unshared = (policy.cases_by_task > 0) & ~pairing.shared
            own = list(itertools.compress(tasks, unshared.tolist()))
            self._lacking[benchmark, rival.name].update(own)
            self._failed[key] = policy.failed
            _, unmatched = self._unmatched.setdefault(key, (policy, np.zeros_like(lone)))
            unmatched |= lone
            dropped = lone & pairing.paired[policy.task]
            self._some_paired |= bool(dropped.any())
            self._some_unpaired |= bool((lone & ~dropped).any())
            gaps |= {
                f"tasks_only_{side}": own,
                f"unmatched_{side}": int(dropped.sum()),
                f"failed_{side}": policy.failed,
            }
        return gaps

    def report(self, run: Run) -> None:
        several = len({benchmark for benchmark, _ in self._failed}) > 1
        names = {key: f"{key[1]} ({key[0]})" if several else key[1] for key in self._failed}
        if lacking := [
            (names[key], sorted(tasks)) for key, tasks in self._lacking.items() if tasks
        ]:
            gaps = [f"{name} lacks {listed(tasks, 2)}" for name, tasks in sorted(lacking)]
            rest = ["and so on"] if len(gaps) > 3 else []
            run.warn(
                "unequal_tasks",
                f"The policies were not scored on the same tasks: {'; '.join(gaps[:3] + rest)}. "
                "Each comparison uses only the tasks that both ran, but the leaderboard's figures "
                "cover different tasks.",
            )
        self._report_unmatched(run)
        if failed := [f"{number:,} of {names[k]}" for k, number in self._failed.items() if number]:
            run.warn(
                "failed_cases_not_compared",
                f"The comparisons leave out cases that could not be judged: {listed(failed)}. If "
                "those rollouts were unlike the rest, the differences are biased. Rerun them.",
            )

    def _report_unmatched(self, run: Run) -> None:
        results = [
            result
            for policy, unmatched in self._unmatched.values()
            for result in itertools.compress(policy.results, unmatched)
        ]
        if not results:
            return
        handling = " ".join(
            ["Paired comparisons leave them out."] * self._some_paired
            + ["Tasks where under half of the trials match are compared unpaired."]
            * self._some_unpaired
        )
        run.warn(
            "unmatched_trials",
            f"For {count(len(results), 'rollout')}, another policy has no scored rollout with the "
            f"same trial. {handling}",
            results,
        )
        groups: dict[tuple[str, str, str], list[CaseResult]] = defaultdict(list)
        for result in results:
            groups[result.case.benchmark, result.case.model, result.case.task_name].append(result)
        columns = [Column(key, key.title()) for key in ("benchmark", "model", "task", "trials")]
        rows = [
            {"benchmark": benchmark, "model": model, "task": task}
            | {"trials": _trials(members), "cases": [result.key for result in members]}
            for (benchmark, model, task), members in sorted(groups.items())
        ]
        run.tables.append(
            Table("unmatched_trials", "Unmatched trials", columns, rows, handling, SECTION)
        )


def _trials(results: list[CaseResult]) -> str:
    trials = ("none given" if r.case.trial is None else str(r.case.trial) for r in results)
    return listed(list(dict.fromkeys(trials)), 20)
