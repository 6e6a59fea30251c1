"""Fits to any choice of labels, from features that are encoded once."""

import json
from collections import defaultdict

import attrs
import numpy as np

import prm_judge
from prm_judge.outcomes import Outcome
from prm_judge.prm.checkpoint import resolve_checkpoint
from prm_judge.reviews import resolve_label
from prm_judge.rubrics import NO_RUBRIC, Rubrics
from prm_judge_embedding._fitted import heads, scores
from prm_judge_embedding._fitted.bank import vectors_of
from prm_judge_embedding._fitted.examples import gather, watch
from prm_judge_embedding._fitted.features import SIDE, CacheOptions, FeatureReader, samples
from prm_judge_embedding._fitted.folder import Task
from prm_judge_embedding._fitted.labelled import Recording
from prm_judge_embedding._fitted.readings import read
from prm_judge_embedding._fitted.task import fit_task
from prm_judge_embedding._pixels import DEFAULT_ENCODER, ENCODER_FILES, read_shrunk

FITTED_TRIALS = 7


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
    return attrs.evolve(one, patches={"video": reader.encoded(pictures)})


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
    indices = samples(case.clip())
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
