"""The CPU encoder's speed, and what that costs in accuracy."""

import contextlib
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import attrs
import numpy as np

import prm_judge
from benchmarks._measure import measure
from benchmarks.fitted._fits import by_task, checkpoint, pictures
from prm_judge.outcomes import Outcome
from prm_judge.reviews import resolve_label
from prm_judge.rubrics import NO_RUBRIC
from prm_judge_embedding._fitted.examples import gather, watch
from prm_judge_embedding._fitted.features import SIDE, CacheOptions, FeatureReader
from prm_judge_embedding._fitted.folder import Task
from prm_judge_embedding._fitted.labelled import Recording
from prm_judge_embedding._fitted.task import fit_task

ROUNDS = 5


def speed(data, scratch):
    import torch
    from transformers import Dinov2Model

    plain, ours = Dinov2Model.from_pretrained(checkpoint().folder), fast_encoder()
    clip = first_clip(data)
    pixels = torch.from_numpy(np.stack(clip)).permute(0, 3, 1, 2) / 255

    @torch.inference_mode()
    def baseline(size):
        for batch in pixels.split(size):
            plain(batch)

    for threads in sorted({1, ours.threads}):
        torch.set_num_threads(threads)
        ways = [partial(encode, ours, clip, threads), *(partial(baseline, n) for n in (1, 8))]
        for clock, (fast, *slow) in rates(ways, len(clip)).items():
            print(
                f"Threads: {threads}. Frames a {clock} second: {fast:.1f}; transformers "
                f"{slow[0]:.1f} singly, {slow[1]:.1f} in eights. {fast / max(slow):.2f}x the better"
            )


def avx2(data, scratch):
    """`speed` again, as on a laptop without AVX-512. It needs a C compiler."""
    source, library = Path(__file__).with_name("without_avx512.c"), scratch / "hide.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    command = [sys.executable, "-m", "benchmarks.fitted", data, "speed"]
    subprocess.run(command, env=os.environ | {"LD_PRELOAD": str(library)}, check=True)


def busy(data, scratch):
    """Unset OMP_NUM_THREADS, or the default is what it says."""
    ours, clip = fast_encoder(), first_clip(data)
    threads = ours.threads
    ways = [partial(encode, ours, clip, number) for number in (threads, 1)]
    for processes in sorted({1, threads}):
        with busy_processes(processes):
            measured = rates(ways, len(clip))
        for clock, (default, single) in measured.items():
            print(
                f"Busy processes: {processes}. Frames a {clock} second: {default:.1f} on the "
                f"default {threads} threads, {single:.1f} on one. {default / single:.2f}x"
            )


def float32(data, scratch):
    """Out of fold, fitted and judged on first and last frames, on which the call rests."""
    from prm_judge_embedding._torch_encoder import TorchEncoder

    exact = TorchEncoder(checkpoint().folder, depth=1, flag="")
    readers = [EndsReader(fast_encoder()), EndsReader(exact)]
    for name in ("metaworld", "cube"):
        cases = [case for case in prm_judge.load_cases(data / name / "cases.jsonl") if case.label]
        tasks = by_task(Recording(case, Outcome(resolve_label(case, []))) for case in cases)
        rows = [[accuracy(rollouts, reader) for reader in readers] for rollouts in tasks.values()]
        fast, slow = np.mean(rows, axis=0)
        print(
            f"{name}, {len(cases)} rollouts. Balanced accuracy: {fast:.3f} in 8 bits, "
            f"{slow:.3f} in float32"
        )


class EndsReader(FeatureReader):
    def __init__(self, encoder):
        super().__init__(checkpoint(), CacheOptions(cache=False))
        self.encoder = encoder

    def read(self, clip, indices):
        footage = super().read(clip, [indices[0], indices[-1]])
        return attrs.evolve(footage, patches=footage.patches[[0] * (len(indices) - 1) + [1]])


def accuracy(rollouts, reader):
    wanted = [(rollout, {"video": rollout.case.clip()}) for rollout in rollouts]
    wanted += [(None, {"video": clip}) for clip in rollouts[0].case.reference_videos]
    seen, _ = watch(wanted, NO_RUBRIC, reader, lambda: None)
    return fit_task("", Task("", "", {}, {}, {}, False), *gather(seen, None))[2].accuracy.value


def fast_encoder():
    from prm_judge_embedding._onnx_encoder import OnnxEncoder

    return OnnxEncoder(checkpoint().folder, SIDE)


def first_clip(data):
    return pictures(prm_judge.load_cases(data / "metaworld/cases.jsonl")[0])


def encode(encoder, clip, threads):
    encoder.threads = threads
    encoder.encode(clip)


def rates(ways, frames):
    """By clock, each way's median. They take turns, so that other load falls on all alike."""
    rounds = [[measure(way) for way in ways] for _ in range(ROUNDS)]
    wall, cpu = np.median([[(c.wall, c.cpu) for c in costs] for costs in rounds], axis=0).T
    return {"wall": frames / wall, "CPU": frames / cpu}


@contextlib.contextmanager
def busy_processes(number):
    # Each also ends by itself, should this process be killed.
    spin = "import time\nwhile time.process_time() < 600: sum(range(10**6))"
    processes = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(number)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


PARTS = (float32, speed, avx2, busy)
