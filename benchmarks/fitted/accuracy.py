"""How often it is right."""

import contextlib
import itertools
from collections import defaultdict

import numpy as np
from PIL import Image, ImageEnhance

import prm_judge
from benchmarks.fitted._fits import (
    FITTED_TRIALS,
    accuracy_of,
    by_task,
    encoded,
    examples,
    fitted,
    is_strange,
    judged,
    judged_by,
    lesson,
    new_reader,
    outcomes,
    pictures,
    readings,
    since,
    split,
    trial,
    untimed,
)
from prm_judge.rubrics import Rubric
from prm_judge_embedding._fitted import scores
from prm_judge_embedding._fitted.features import SIDE
from prm_judge_embedding._fitted.task import TooFewLabels

DRAWS = 30
RUBRIC = Rubric.parse("reach,lift,carry,place")


def stages(data, scratch):
    """Seven of trials 0-9 are labelled, three successes with their moments. Trials 10-19 are
    judged, also from a bumped camera, without and with two of them labelled there."""
    bumped, rows = examples(data / "stages", "bumped", RUBRIC), defaultdict(list)
    tasks = examples(data / "stages", rubric=RUBRIC).items()
    for (name, (rollouts, _)), draw in itertools.product(tasks, range(5)):
        random, moved = np.random.default_rng(draw), bumped[name][0]
        drawn, again = random.permutation(10)[:7], 10 + random.permutation(10)[:2]
        judge = with_rubric(rollouts, drawn, random)
        added = fitted([untimed(one) for one in moved if trial(one) in again], RUBRIC, judge)
        rows[name].append(
            (
                *graded(judge, [one for one in rollouts if trial(one) >= 10]),
                accuracy_of(judge, moved),
                np.mean([is_strange(judge, one) for one in moved]),
                accuracy_of(added, [one for one in moved if trial(one) not in again]),
            )
        )
    print_means("Stage Success Moment Curve Bumped Abstains With six", rows)


def swapped(data, scratch):
    """Seven of trials 10-19 are labelled and trials 0-9 are judged. This chose no setting."""
    rows = defaultdict(list)
    tasks = examples(data / "stages", rubric=RUBRIC).items()
    for (name, (rollouts, _)), draw in itertools.product(tasks, range(5)):
        random = np.random.default_rng(draw)
        judge = with_rubric(rollouts, 10 + random.permutation(10)[:7], random)
        rows[name].append(graded(judge, [one for one in rollouts if trial(one) < 10]))
    print_means("Stage Success Moment Curve", rows)


def with_rubric(rollouts, trials, random):
    lessons = [one for one in rollouts if trial(one) in trials]
    timed = random.permutation([one for one in lessons if lesson(one).is_success])[:3]
    return fitted([one if one in timed else untimed(one) for one in lessons], RUBRIC)


def graded(judge, tests):
    found = readings(judge, tests)
    truth = [np.nan_to_num(lesson(one).reached("video")).sum(axis=1) for one in tests]
    errors = [
        abs(lesson(one).times["video"][since(own.chances >= 0.5)] - lesson(one).moments[-1])
        for one, own in zip(tests, found, strict=True)
        if lesson(one).is_success and own.chances[-1] >= 0.5
    ]
    return (
        np.mean([r.stages_reached[-1] == own[-1] for r, own in zip(found, truth, strict=True)]),
        accuracy_of(judge, tests),
        np.mean(errors),
        np.corrcoef(np.ravel([own.progress for own in found]), np.ravel(truth))[0, 1],
    )


def print_means(headings, rows):
    print(f"{'':12}  {headings}")
    means = {name: np.mean(own, axis=0) for name, own in rows.items()}
    for name, row in {**means, "mean": np.mean([*means.values()], axis=0)}.items():
        print(f"{name:12}", *(f"{value:6.3f}" for value in row))


def cube(data, scratch):
    rollouts, _ = examples(data / "cube")["cube"]
    draws = (np.random.default_rng(draw).permutation(rollouts)[:20] for draw in range(12))
    pairs = itertools.combinations(sorted({lesson(one).policy for one in rollouts}), 2)
    by_policy = ([one for one in rollouts if lesson(one).policy in pair] for pair in pairs)
    for name, sets in {"20 random labels": draws, "Two policies' labels": by_policy}.items():
        found = []
        for lessons in map(list, sets):
            with contextlib.suppress(TooFewLabels):
                rest = [one for one in rollouts if one not in lessons]
                found.append(accuracy_of(fitted(lessons), rest))
        print(f"{name}: {np.mean(found):.3f}, at least {min(found):.3f}, in {len(found)} fits")


def cropped(share):
    return lambda image: image.resize(image.size, box=(share * SIDE,) * 2 + image.size)


RIGS = {
    "As it was": lambda image: image,
    "Cropped by 13%": cropped(0.13),
    "Cropped by 30%": cropped(0.3),
    "Turned by 10°": lambda image: image.rotate(10, Image.Resampling.BILINEAR),
    "Turned by 30°": lambda image: image.rotate(30, Image.Resampling.BILINEAR),
    "Half as bright": lambda image: ImageEnhance.Brightness(image).enhance(0.5),
    "Mirrored": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "Red for blue": lambda image: Image.merge("RGB", image.split()[::-1]),
}


def rigs(data, scratch):
    """Fitted on trials 0-6, it judges 18 later rollouts of each task with changed pictures."""
    reader, found = new_reader(), defaultdict(list)
    for folder in ("stages", "metaworld", "cube"):
        cases = {case.key: case for case in prm_judge.load_cases(data / folder / "cases.jsonl")}
        for rollouts, demos in examples(data / folder).values():
            judge = fitted([one for one in rollouts if trial(one) < FITTED_TRIALS] + demos)
            later = [one for one in rollouts if trial(one) >= FITTED_TRIALS]
            for one in np.random.default_rng(0).permutation(later)[:18]:
                ends = pictures(cases[one.example.key], ends=True)
                for rig, change in RIGS.items():
                    changed = encoded(
                        one, [np.asarray(change(Image.fromarray(e))) for e in ends], reader
                    )
                    is_wrong = (judged_by(judge, [changed])[0] >= 0.5) != lesson(one).is_success
                    found[rig].append((is_strange(judge, changed), is_wrong))
    for rig, own in found.items():
        abstains, wrong = np.transpose(own)
        calls = f"{wrong[~abstains].sum()} of {(~abstains).sum()} calls wrong"
        print(f"{rig:15} abstains on {abstains.mean():4.0%}, {calls}; {wrong.mean():.0%} if forced")


def accuracy(data, scratch):
    """Through the public commands: fit on trials 0-6, and judge trials 7-19."""
    seen, unseen = split(data, scratch)
    prm_judge.command("fit", manifest=seen, out=scratch / "judge")
    fitted = prm_judge.run(unseen, prm="fitted", prm_path=scratch / "judge", run_root=scratch / "a")
    recorded = data / "metaworld/embedding_curves.jsonl"
    plain = prm_judge.run(recorded, prm="recorded", success_threshold=0.95, run_root=scratch / "b")
    calibrated = prm_judge.open_run(plain.root, calibrate=True)
    rewards = {r.case.case_id: r.case.metadata["simulator_reward"] for r in fitted.results}
    print("Balanced accuracy, AUROC and Pearson against the reward, on trials 7-19")
    for name, run in {"fitted": fitted, "embedding": plain, "calibrated": calibrated}.items():
        tasks = by_task(r for r in run.results if r.case.case_id in rewards)
        rows = {task: figures(results, rewards) for task, results in tasks.items()}
        for task, row in {**rows, "mean": np.mean(list(rows.values()), axis=0)}.items():
            print(f"  {name:11}{task:17}", *(f"{value:.3f}" for value in row))
    print(
        "  without a verdict:",
        sum(result.outcome.judge_success is None for result in fitted.results),
    )


def figures(results, rewards):
    truth = np.array([result.label == "success" for result in results])
    verdicts = np.array([bool(result.outcome.judge_success) for result in results])
    ranks = [(r.trace.success_probs or [r.curve.max()])[-1] for r in results]
    curves = np.concatenate([result.unsmoothed for result in results])
    reward = np.concatenate([rewards[result.case.case_id] for result in results])
    return (
        scores.balanced_accuracy(verdicts, truth).value,
        scores.auroc(np.array(ranks), truth),
        np.corrcoef(curves, reward)[0, 1],
    )


def labels(data, scratch):
    """Random trials are labelled, with three rollouts each, and the other trials are judged."""
    tasks, random = examples(data / "metaworld"), np.random.default_rng(0)
    for trials in (2, 4, 7, 14):
        found, refused = defaultdict(list), 0
        for (name, (rollouts, demos)), _ in itertools.product(tasks.items(), range(DRAWS // 6)):
            drawn = random.permutation(20)[:trials]
            rest = [one for one in rollouts if trial(one) not in drawn]
            try:
                chances = judged([one for one in rollouts if trial(one) in drawn] + demos, rest)
            except TooFewLabels:
                refused += 1
                continue
            if result := scores.balanced_accuracy(chances >= 0.5, outcomes(rest)):
                found[name].append(result.value)
        mean = np.mean([np.mean(values) for values in found.values()])
        print(f"{3 * trials} labels a task: balanced accuracy {mean:.3f} ({refused} fits refused)")


def worth(data, scratch):
    """30 random labels for each policy both fit the judge and correct its success rate."""
    tasks, random = examples(data / "metaworld"), np.random.default_rng(0)
    everything = [one for rollouts, _ in tasks.values() for one in rollouts]
    models = np.array([lesson(one).policy for one in everything])
    policies = {str(model): np.flatnonzero(models == model) for model in np.unique(models)}
    truth, errors = outcomes(everything).astype(float), defaultdict(list)
    for _ in range(DRAWS):
        drawn = {model: random.choice(own, 30, replace=False) for model, own in policies.items()}
        known = {everything[index] for index in np.concatenate(list(drawn.values()))}
        chances = np.concatenate(
            [judged([r for r in own if r in known] + demos, own) for own, demos in tasks.values()]
        )
        for model, sample in drawn.items():
            own = policies[model]
            weight = np.clip(np.polyfit(chances[sample], truth[sample], 1)[0], 0, 1)
            shift = weight * (chances[own].mean() - chances[sample].mean())
            errors[model].append(np.mean((truth[sample].mean() + shift - truth[own].mean()) ** 2))
    for model, own in policies.items():
        left = np.mean(errors[model]) / (truth[own].var(ddof=1) * (1 / 30 - 1 / len(own)))
        # The policy's own rate is known no better than all its rollouts would tell it.
        equal = 1 / (left / 30 + (1 - left) / len(own))
        print(f"{model}: 30 labels among {len(own)} rollouts are worth {equal:.0f}")


def real(data, scratch):
    """Every pair of one success and one failure is left out in turn."""
    for name, (rollouts, _) in examples(data / "franka").items():
        sides = (
            [one for one in rollouts if lesson(one).is_success == won] for won in (True, False)
        )
        pairs = list(itertools.product(*sides))
        found = np.array([judged([r for r in rollouts if r not in p], p) for p in pairs])
        right, ordered = (
            ((found >= 0.5) == [True, False]).mean(),
            (found[:, 0] > found[:, 1]).mean(),
        )
        print(f"{name}: balanced accuracy {right:.3f}, AUROC {ordered:.3f}")


PARTS = (stages, swapped, cube, rigs, accuracy, labels, worth, real)
