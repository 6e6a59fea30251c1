"""The fitted judge's accuracy, what its labels are worth, and its speed.

    python -m benchmarks.fitted DATA [stages] [cube] [rigs] [accuracy] [labels] [worth] [real]
                                     [float32] [speed] [refit] [scale]

DATA holds the folders `stages`, `cube`, `metaworld` and `franka`, each with its `cases.jsonl`.
Features are kept in the usual cache.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import attrs
import numpy as np
from PIL import Image, ImageEnhance

import prm_judge
from benchmarks._measure import measure, measure_python
from prm_judge.outcomes import Outcome
from prm_judge.prm.checkpoint import resolve_checkpoint
from prm_judge.reviews import resolve_label
from prm_judge.rubrics import NO_RUBRIC, Rubric, Rubrics
from prm_judge_embedding._fitted import heads, scores
from prm_judge_embedding._fitted.bank import vectors_of
from prm_judge_embedding._fitted.examples import gather, watch
from prm_judge_embedding._fitted.features import SIDE, CacheOptions, FeatureReader, samples
from prm_judge_embedding._fitted.folder import Task
from prm_judge_embedding._fitted.labelled import Recording
from prm_judge_embedding._fitted.readings import read
from prm_judge_embedding._fitted.task import TooFewLabels, fit_task
from prm_judge_embedding._pixels import DEFAULT_ENCODER, ENCODER_FILES, read_shrunk

FITTED_TRIALS = 7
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
        lessons = [one for one in rollouts if trial(one) in drawn]
        timed = random.permutation([one for one in lessons if lesson(one).is_success])[:3]
        judge = fitted([one if one in timed else untimed(one) for one in lessons], RUBRIC)
        tests = [one for one in rollouts if trial(one) >= 10]
        found = readings(judge, tests)
        truth = [np.nan_to_num(lesson(one).reached("video")).sum(axis=1) for one in tests]
        errors = [
            abs(lesson(one).times["video"][since(own.chances >= 0.5)] - lesson(one).moments[-1])
            for one, own in zip(tests, found, strict=True)
            if lesson(one).is_success and own.chances[-1] >= 0.5
        ]
        added = fitted([untimed(one) for one in moved if trial(one) in again], RUBRIC, judge)
        rows[name].append(
            (
                np.mean(
                    [r.stages_reached[-1] == own[-1] for r, own in zip(found, truth, strict=True)]
                ),
                accuracy_of(judge, tests),
                np.mean(errors),
                np.corrcoef(np.ravel([own.progress for own in found]), np.ravel(truth))[0, 1],
                accuracy_of(judge, moved),
                np.mean([is_strange(judge, one) for one in moved]),
                accuracy_of(added, [one for one in moved if trial(one) not in again]),
            )
        )
    print(f"{'':12}  Stage Success Moment Curve Bumped Abstains With six")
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
    """Fitted on trials 0-6, it judges up to 18 later rollouts of each task with changed pictures."""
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
        for (name, (rollouts, demos)), _ in itertools.product(tasks.items(), range(DRAWS // 3)):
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


def float32(data, scratch):
    """The headline split again, fitted with 8-bit layers and judged in float32."""
    from prm_judge_embedding._encoder import Encoder

    reader, rows = new_reader(), []
    reader.encoder = Encoder(checkpoint().folder, depth=1, exact=True, flag="")
    cases = {case.key: case for case in prm_judge.load_cases(data / "metaworld/cases.jsonl")}
    for rollouts, demos in examples(data / "metaworld").values():
        judge = fitted([one for one in rollouts if trial(one) < FITTED_TRIALS] + demos)
        rest = [one for one in rollouts if trial(one) >= FITTED_TRIALS]
        exact = [encoded(one, pictures(cases[one.example.key], ends=True), reader) for one in rest]
        rows.append([accuracy_of(judge, rest), accuracy_of(judge, exact)])
    print(
        "Balanced accuracy: {:.3f} as is, {:.3f} judged in float32".format(*np.mean(rows, axis=0))
    )


def speed(data, scratch):
    import torch
    from transformers import Dinov2Model

    plain, reader = Dinov2Model.from_pretrained(checkpoint().folder), new_reader()
    clips = [pictures(case) for case in prm_judge.load_cases(data / "metaworld/cases.jsonl")[::40]]

    @torch.inference_mode()
    def baseline(clip):
        for start in range(0, len(clip), 8):
            plain(torch.from_numpy(np.stack(clip[start : start + 8])).permute(0, 3, 1, 2) / 255)

    ways = {"transformers": baseline, "fitted": reader.encoded}
    seconds = [[measure(lambda w=w, c=c: w(c)).cpu for w in ways.values()] for c in clips]
    rates = sum(map(len, clips[1:])) / np.sum(seconds[1:], axis=0)  # the first warms up
    print("Frames a CPU second: {:.1f} plain, {:.1f} ours".format(*rates), end=", ")
    print(f"{rates[1] / rates[0]:.2f}x on {torch.get_num_threads()} threads")


def refit(data, scratch):
    seen, _ = split(data, scratch)
    command = ("-m", "prm_judge", "fit", seen, "--out", scratch / "j", "--cache-dir", scratch / "c")
    first, second = (measure_python(*command) for _ in range(2))
    print(f"First fit {first.cpu:.0f} CPU s, {first.peak_mib:.0f} MiB; refit {second.cpu:.1f} s")


def scale(data, scratch):
    """3,000 labelled rollouts of one task, from cached features: 300 videos, ten times each."""
    rows = [
        row | {"case_id": f"{row['case_id']}-{copy}", "task_name": "all", "reference_videos": []}
        for copy in range(10)
        for row in manifest_rows(data)
    ]
    many = write_rows(scratch / "many.jsonl", rows)
    cost = measure_python("-m", "prm_judge", "fit", many, "--out", scratch / "many")
    print(f"{len(rows)} rollouts: {cost.cpu:.0f} CPU s, {cost.peak_mib:.0f} MiB")


def fitted(lessons, rubric=NO_RUBRIC, earlier=None):
    unfitted = Task("", "", {}, {}, {}, False, stages=str(rubric) if rubric else None)
    return fit_task("", unfitted, *gather(lessons, earlier))[:2]


def readings(judge, others):
    task, camera = judge[0], judge[1]["video"]
    fits = (camera.heads[task.fold(lesson(one).marks, lesson(one).trial)] for one in others)
    return [
        read([heads.outputs(head, vectors_of(one.patches["video"], camera.bank))], task.rubric)
        for head, one in zip(fits, others, strict=True)
    ]


def judged_by(judge, others):
    """The call rests on the first frame and the last."""
    ends = [attrs.evolve(one, patches={"video": one.patches["video"][[0, -1]]}) for one in others]
    return np.array([reading.chances[-1] for reading in readings(judge, ends)])


def judged(lessons, others):
    return judged_by(fitted(lessons), others)


def accuracy_of(judge, others):
    return scores.balanced_accuracy(judged_by(judge, others) >= 0.5, outcomes(others)).value


def is_strange(judge, one):
    camera = judge[1]["video"]
    return camera.is_strange(vectors_of(one.patches["video"][:1], camera.bank))


def encoded(one, pictures, reader):
    patches, rows = reader.encoded(pictures)
    return attrs.evolve(one, patches={"video": patches[rows]})


def since(holds):
    return len(holds) - np.argmin(holds[::-1]) if not holds.all() else 0


def lesson(one):
    return one.example.lesson


def trial(one):
    return int(lesson(one).trial)


def untimed(one):
    own = attrs.evolve(lesson(one), moments=[None] * len(lesson(one).moments))
    return attrs.evolve(one, example=attrs.evolve(one.example, lesson=own))


def examples(folder, name="cases", rubric=NO_RUBRIC):
    """By task, its labelled rollouts and its demonstrations, each with all its frames."""
    reader, rubrics = new_reader(), Rubrics().with_rubric(rubric)

    def seen(rollout, clip):
        return watch([(rollout, {"video": clip})], rubric, reader, lambda: None)[0][0]

    cases = [case for case in prm_judge.load_cases(folder / f"{name}.jsonl") if case.label]
    labels = (resolve_label(case, [], rubrics=rubrics) for case in cases)
    recordings = map(Recording, cases, (Outcome(label, rubric=rubric) for label in labels))
    return {
        task: (
            [seen(rollout, rollout.case.clip()) for rollout in rollouts],
            [seen(None, clip) for clip in rollouts[0].case.reference_videos],
        )
        for task, rollouts in by_task(recordings).items()
    }


def by_task(items):
    tasks = defaultdict(list)
    for item in items:
        tasks[item.case.task_name].append(item)
    return tasks


def outcomes(some):
    return np.array([lesson(one).is_success for one in some])


def pictures(case, *, ends=False):
    indices = samples(case.clip(), "auto")
    return read_shrunk(case.clip(), [indices[0], indices[-1]] if ends else indices, SIDE)


def checkpoint():
    return resolve_checkpoint(DEFAULT_ENCODER, patterns=ENCODER_FILES)


def new_reader():
    return FeatureReader(checkpoint(), CacheOptions())


def manifest_rows(data):
    folder = data / "metaworld"
    rows = list(map(json.loads, (folder / "cases.jsonl").read_text().splitlines()))
    for row in rows:
        row["video"] = str(folder / row["video"])
        row["reference_videos"] = [str(folder / path) for path in row["reference_videos"]]
    return rows


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def split(data, scratch):
    rows = manifest_rows(data)
    return (
        write_rows(scratch / "seen.jsonl", (r for r in rows if r["trial"] < FITTED_TRIALS)),
        write_rows(scratch / "unseen.jsonl", (r for r in rows if r["trial"] >= FITTED_TRIALS)),
    )


if __name__ == "__main__":
    every = (stages, cube, rigs, accuracy, labels, worth, real, float32, speed, refit, scale)
    parts = {part.__name__: part for part in every}
    for part in sys.argv[2:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(sys.argv[1]).absolute(), Path(scratch))
