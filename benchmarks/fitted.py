"""The fitted judge's accuracy, what its labels are worth, and its speed.

    python -m benchmarks.fitted DATA [accuracy] [labels] [worth] [real] [float32] [speed]
                                     [refit] [scale]

DATA holds `metaworld/cases.jsonl` and `franka/cases.jsonl`. Features are kept in the usual cache.
"""

from __future__ import annotations

import itertools
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

import prm_judge
from benchmarks._measure import measure, measure_python
from prm_judge.outcomes import Outcome
from prm_judge.prm.checkpoint import resolve_checkpoint
from prm_judge.reviews import resolve_label
from prm_judge_calibration.crossfit import probability
from prm_judge_embedding._fitted import heads, scores
from prm_judge_embedding._fitted.features import SIDE, CacheOptions, FeatureReader, samples
from prm_judge_embedding._fitted.labelled import Recording
from prm_judge_embedding._fitted.task import Example, TooFewLabels, fit_task
from prm_judge_embedding._pixels import DEFAULT_ENCODER, ENCODER_FILES, read_shrunk

FITTED_TRIALS = 7
DRAWS = 30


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
            drawn = set(map(str, random.permutation(20)[:trials]))
            rest = [one for one in rollouts if one.trial not in drawn]
            try:
                chances = judged([one for one in rollouts if one.trial in drawn] + demos, rest)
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
    models = np.array([one.rollout.case.model for one in everything])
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
        sides = ([one for one in rollouts if one.is_success == won] for won in (True, False))
        pairs = list(itertools.product(*sides))
        found = np.array([judged([r for r in rollouts if r not in p], p) for p in pairs])
        right, ordered = (
            ((found >= 0.5) == [True, False]).mean(),
            (found[:, 0] > found[:, 1]).mean(),
        )
        print(f"{name}: balanced accuracy {right:.3f}, AUROC {ordered:.3f}")


def float32(data, scratch):
    """The headline split again, with float32 features in the judge, and in the fit too."""
    from prm_judge_embedding._encoder import Encoder

    reader, rows = new_reader(), []
    reader.encoder = Encoder(checkpoint().folder, depth=1, exact=True, flag="")

    def exact(one, clip, wanted=slice(None)):
        frames = read_shrunk(clip, samples(clip, "auto")[wanted], SIDE)
        return Example(one.rollout, {"video": reader.vectors(frames)}, one.marks)

    for rollouts, demos in examples(data / "metaworld").values():
        seen = [one for one in rollouts if int(one.trial) < FITTED_TRIALS]
        rest = [one for one in rollouts if one not in seen]
        clips = [one.rollout.case.clip() for one in seen] + seen[0].rollout.case.reference_videos
        lessons = list(map(exact, seen + demos, clips))
        ends = [exact(one, one.rollout.case.clip(), slice(-1, None)) for one in rest]
        found = judged(seen + demos, rest), judged(seen + demos, ends), judged(lessons, ends)
        rows.append([scores.balanced_accuracy(c >= 0.5, outcomes(rest)).value for c in found])
    text = "Balanced accuracy: {:.3f} as is, {:.3f} judged in float32, {:.3f} all in float32"
    print(text.format(*np.mean(rows, axis=0)))


def speed(data, scratch):
    import torch
    from transformers import Dinov2Model

    plain, reader = Dinov2Model.from_pretrained(checkpoint().folder), new_reader()
    clips = [pictures(case) for case in prm_judge.load_cases(data / "metaworld/cases.jsonl")[::40]]

    @torch.inference_mode()
    def baseline(clip):
        for start in range(0, len(clip), 8):
            plain(torch.from_numpy(np.stack(clip[start : start + 8])).permute(0, 3, 1, 2) / 255)

    ways = {"transformers": baseline, "fitted": reader.vectors}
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


def judged(lessons, others):
    task, cameras, _ = fit_task("", lessons)
    fits = [cameras["video"].heads[task.fold(one.marks, one.trial)] for one in others]
    ends = [heads.outputs(f, one.views["video"][-1:]) for f, one in zip(fits, others, strict=True)]
    return probability(np.concatenate(ends)[:, 1])


def examples(folder):
    """By task, its rollouts and its demonstrations."""
    reader = new_reader()

    def example(rollout, clip):
        footage = reader.read(clip)
        return Example(rollout, {"video": footage.vectors}, footage.marks)

    cases = prm_judge.load_cases(folder / "cases.jsonl")
    return {
        name: (
            [example(rollout, rollout.case.clip()) for rollout in rollouts],
            [example(None, clip) for clip in rollouts[0].case.reference_videos],
        )
        for name, rollouts in by_task(
            Recording(c, Outcome(resolve_label(c, []))) for c in cases
        ).items()
    }


def by_task(items):
    tasks = defaultdict(list)
    for item in items:
        tasks[item.case.task_name].append(item)
    return tasks


def outcomes(some):
    return np.array([one.is_success for one in some])


def pictures(case):
    return read_shrunk(case.clip(), samples(case.clip(), "auto"), SIDE)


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
    parts = {p.__name__: p for p in (accuracy, labels, worth, real, float32, speed, refit, scale)}
    for part in sys.argv[2:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(sys.argv[1]).absolute(), Path(scratch))
