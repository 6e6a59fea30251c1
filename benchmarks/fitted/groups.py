"""Whether failures that are grouped by their endings failed in the same way."""

import itertools

import numpy as np

from benchmarks.fitted._fits import examples, fitted, lesson, trial
from benchmarks.fitted.accuracy import RUBRIC
from prm_judge_embedding._fitted.bank import vectors_of
from prm_judge_embedding._fitted.endings import ending
from prm_judge_report_html._clusters import clusters

SHUFFLES = 1000


def groups(data, scratch):
    """Seven of trials 0-9 are labelled, and all failures are grouped without their stages. Agree is
    the share that has its group's commonest stage, and Chance is that with the stages shuffled."""
    rows = {}
    for name, (rollouts, _) in examples(data / "stages", rubric=RUBRIC).items():
        failures = [one for one in rollouts if not lesson(one).is_success]
        truth = np.array([np.nansum(lesson(one).reached("video")[-1]) for one in failures], int)
        draws = []
        for random in map(np.random.default_rng, range(5)):
            drawn = random.permutation(10)[:7]
            bank = fitted([one for one in rollouts if trial(one) in drawn], RUBRIC)[1]["video"].bank
            points = np.array([ending(vectors_of(one.patches["video"], bank)) for one in failures])
            found = clusters(points, [None] * len(failures))
            shuffled = map(random.permutation, itertools.repeat(truth, SHUFFLES))
            own, chance = _agreement(found, truth), [_agreement(found, one) for one in shuffled]
            p = (1 + np.sum(np.array(chance) >= own)) / (1 + SHUFFLES)
            draws.append((len(failures), len(found), own, np.mean(chance), p))
        rows[name] = np.mean(draws, axis=0)
    print(f"{'':12}", *(f"{name:>8}" for name in ("Failures", "Groups", "Agree", "Chance", "p")))
    for name, row in {**rows, "mean": np.mean([*rows.values()], axis=0)}.items():
        print(f"{name:12}", *(f"{value:8.3f}" for value in row))


def _agreement(found, stages):
    return sum(np.bincount(stages[rows]).max() for rows in found) / len(stages)


PARTS = (groups,)
