"""Which two rollouts to compare next, and the record of the votes."""

from __future__ import annotations

import heapq
import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from prm_judge.results import Run
from prm_judge.reviews import VOTES, Vote, add_vote, read_votes, video_digest
from prm_judge.schema import EvalCase
from prm_judge_review._rollouts import Rollouts, passed_over, shared_views

_Pair = tuple[str, ...]


class Votes:
    """Not thread-safe. The file is read for every offer, so other servers' votes count too."""

    def __init__(self, run: Run, rollouts: Rollouts) -> None:
        self._root = run.root
        self._rollouts = rollouts
        self._pairs = dict(_pairs(list(self._rollouts.cases.values())))
        self._skips: Counter[_Pair] = Counter()
        self._on_screen: dict[str, _Pair] = {}

    def next_pair(self, reviewer: str) -> tuple[list[EvalCase], dict[str, int]]:
        """The least-compared pair in random order (empty if there is none), and the tally."""
        votes = Counter(_pair(vote.key_a, vote.key_b) for vote in self._read())
        self._on_screen.pop(reviewer, None)
        cases = self._least_compared(votes)
        tally = {
            "votes": votes.total(),
            "pairs": len(self._pairs),
            "compared": sum(pair in self._pairs for pair in votes),
            "unplayable": len(self._rollouts.unplayable),
        }
        if cases:
            self._on_screen[reviewer] = _pair(*(case.key for case in cases))
        return random.sample(cases, len(cases)), tally

    def skip(self, cases: Sequence[EvalCase]) -> None:
        """The pair waits for the next round, as if it had been compared."""
        self._skips[_pair(*(case.key for case in cases))] += 1

    def has_vote(self, vote_id: str) -> bool:
        return any(vote.id == vote_id for vote in self._read())

    def cast(
        self, vote_id: str, cases: Sequence[EvalCase], winner: Any, reason: str, reviewer: str
    ) -> None:
        a, b = cases
        vote = Vote(
            a.model,
            b.model,
            winner,
            id=vote_id,
            case_a=a.case_id,
            case_b=b.case_id,
            key_a=a.key,
            key_b=b.key,
            benchmark=a.benchmark,
            task=a.task_name,
            trial=a.trial,
            reason=reason,
            reviewer=reviewer,
            video_digest_a=video_digest(a) or "",
            video_digest_b=video_digest(b) or "",
        )
        add_vote(self._root, vote)

    def _read(self) -> Iterable[Vote]:
        path = self._root / VOTES
        return read_votes(path, passed_over) if path.exists() else ()

    def _least_compared(self, votes: Counter[_Pair]) -> list[EvalCase]:
        rounds = votes + self._skips
        on_screen = Counter(self._on_screen.values())
        by_policies: Counter[_Pair] = Counter()
        for pair, number in (rounds + on_screen).items():
            by_policies[self._pairs.get(pair, ())] += number

        def priority(pair: _Pair) -> tuple[float, ...]:
            policies = by_policies.get(self._pairs[pair], 0)
            return rounds.get(pair, 0), on_screen.get(pair, 0), policies, random.random()

        queue = [(priority(pair), pair) for pair in self._pairs]
        heapq.heapify(queue)
        while queue:
            _, pair = heapq.heappop(queue)
            if all(map(self._rollouts.can_play, pair)):
                return [self._rollouts.cases[key] for key in pair]
            del self._pairs[pair]
        return []


def _pair(*names: Any) -> _Pair:
    return tuple(sorted(map(str, names)))


def _pairs(cases: list[EvalCase]) -> Iterator[tuple[_Pair, _Pair]]:
    """Each pair's case keys, with its benchmark and policies."""
    starts: dict[tuple[Any, ...], dict[str, list[EvalCase]]] = defaultdict(dict)
    for case in cases:
        starts[case.benchmark, case.task_name, case.trial].setdefault(case.model, []).append(case)
    for by_policy in starts.values():
        for one, other in itertools.combinations(sorted(by_policy), 2):
            these, those = by_policy[one], by_policy[other]
            policies = (these[0].benchmark, one, other)
            # In turn, not all against all: a task without trials may hold thousands of rollouts.
            for turn in range(max(len(these), len(those))):
                a, b = these[turn % len(these)], those[turn % len(those)]
                if shared_views([a, b]):
                    yield _pair(a.key, b.key), policies
