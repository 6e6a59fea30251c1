"""Which two rollouts to compare next, and the record of the votes."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from prm_judge.grouping import grouped
from prm_judge.results import Run
from prm_judge.reviews import VOTES, Vote, add_vote, read_votes, video_digest
from prm_judge.schema import EvalCase
from prm_judge_review._files import Followed
from prm_judge_review._opinions import Reviewer
from prm_judge_review._rollouts import Rollouts, passed_over

Pair = tuple[str, ...]


class _Count:
    def __init__(self, policies: dict[Pair, Pair], votes: Iterable[Vote] = ()) -> None:
        self._policies = policies
        self.by_id: dict[str, Vote] = {}
        self.total = 0
        self.of_pair: Counter[Pair] = Counter()
        self.of_policies: Counter[Pair] = Counter()
        self._ids: dict[str, dict[Pair, str]] = defaultdict(dict)
        for vote in votes:
            self.add(vote)

    def add(self, vote: Vote) -> None:
        is_new = not vote.id or vote.id not in self.by_id
        self.by_id[vote.id] = vote
        self.total += is_new
        if is_new and (pair := pair_of(vote.key_a, vote.key_b)) in self._policies:
            self.of_pair[pair] += 1
            self.of_policies[self._policies[pair]] += 1
            self._ids[vote.reviewer][pair] = vote.id

    def ids_of(self, reviewer: Reviewer) -> dict[Pair, str]:
        """The ids of their votes. Those without a name may be anyone's."""
        names = filter(None, reviewer.names)
        return {pair: vote_id for name in names for pair, vote_id in self._ids[name].items()}


class Votes:
    """Not thread-safe."""

    def __init__(self, run: Run, rollouts: Rollouts) -> None:
        self._root, self._rollouts = run.root, rollouts
        self._policies = dict(_pairs([result.case for result in run.results]))
        self._pairs = grouped(
            random.sample(list(self._policies), len(self._policies)),
            lambda pair: self._policies[pair],
        )
        self._file = Followed(
            path := run.root / VOTES,
            lambda: _Count(self._policies, read_votes(path, passed_over)),
            lambda: _Count(self._policies),
        )

    def next_pair(
        self, reviewer: Reviewer, skips: Counter[Any], shown: Counter[Any]
    ) -> list[EvalCase]:
        """The least-compared pair in random order, or none. A skip counts as a comparison."""
        while pair := self._least_compared(reviewer, skips, shown):
            if all(map(self._rollouts.can_play, pair)):
                return [self._rollouts.cases[key] for key in random.sample(pair, 2)]
            self._pairs[self._policies.pop(pair)].remove(pair)
        return []

    def tally(self) -> dict[str, int]:
        votes = self._file.content()
        return {
            "votes": votes.total,
            "pairs": len(self._policies),
            "compared": len(votes.of_pair),
            "unplayable": len(self._rollouts.unplayable),
        }

    def cast(
        self, vote_id: str, cases: Sequence[EvalCase], winner: Any, reason: str, reviewer: Reviewer
    ) -> bool:
        """A reviewer's further vote on a pair takes the id of their first, and so replaces it.
        False if it changes nothing, as with a double submit."""
        (a, b), votes = cases, self._file.content()
        vote_id = votes.ids_of(reviewer).get(pair_of(a.key, b.key)) or vote_id
        old = votes.by_id.get(vote_id)
        if old and (old.key_a, old.winner, old.reason) == (a.key, winner, reason):
            return False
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
            reviewer=reviewer.name,
            video_digest_a=video_digest(a) or "",
            video_digest_b=video_digest(b) or "",
        )
        with self._file.adding_a_line() as votes:
            add_vote(self._root, vote)
            votes.add(vote)
        return True

    def _least_compared(self, reviewer: Reviewer, skips: Counter[Any], shown: Counter[Any]) -> Pair:
        votes = self._file.content()
        own = votes.ids_of(reviewer)
        met = votes.of_policies.copy()
        met.update(self._policies.get(pair, ()) for pair in (*skips, *shown))
        best: Pair = ()
        lowest = None
        for policies in sorted(self._pairs, key=lambda policies: met.get(policies, 0)):
            for pair in (pair for pair in self._pairs[policies] if pair not in own):
                use = votes.of_pair.get(pair, 0) + skips.get(pair, 0), shown.get(pair, 0)
                if use == (0, 0):
                    return pair
                if lowest is None or use < lowest:
                    best, lowest = pair, use
        return best


def pair_of(*keys: str) -> Pair:
    return tuple(sorted(keys))


def _pairs(cases: list[EvalCase]) -> Iterator[tuple[Pair, Pair]]:
    """Each pair's case keys, with its benchmark and policies."""
    starts: dict[tuple[Any, ...], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    views = {}
    for case in cases:
        starts[case.benchmark, case.task_name, case.trial][case.model].append(key := case.key)
        views[key] = case.videos.keys()
    for (benchmark, *_), by_policy in starts.items():
        for one, other in itertools.combinations(sorted(by_policy), 2):
            these, those = by_policy[one], by_policy[other]
            policies = (benchmark, one, other)
            # In turn, not all against all: a task without trials may hold thousands of rollouts.
            for turn in range(max(len(these), len(those))):
                a, b = these[turn % len(these)], those[turn % len(those)]
                if not views[a].isdisjoint(views[b]):
                    yield pair_of(a, b), policies
