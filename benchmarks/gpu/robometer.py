"""RoboMeter's engine."""

import contextlib
import gc
from pathlib import Path

import numpy as np
import torch

import prm_judge
from benchmarks import robometer as benchmark
from benchmarks.gpu import measuring
from benchmarks.gpu.measuring import CUDA, DEVICE, expect, expect_close
from prm_judge.prm.base import WorkerContext
from prm_judge_robometer._judge import RoboMeterJudge
from prm_judge_robometer._options import JudgeOptions
from tests import tiny_robometer
from tests.robometer.helpers import array_manifest, noise
from tests.support import CORE_ONLY

CASES, FRAMES, SIDE = (12, benchmark.FRAMES, benchmark.SIDE) if CUDA else (4, 8, 64)
TWO_WORKERS = Path(__file__).with_name("two_workers.py")


@contextlib.contextmanager
def loaded(folder, **checkpoint):
    """A checkpoint written to disk, and loaded as a run loads it."""
    with DEVICE:
        tiny_robometer.write_checkpoint(folder / "model", **checkpoint)
    torch.cuda.empty_cache()
    judge = RoboMeterJudge(JudgeOptions(prm_path=str(folder / "model")))
    judge.on_worker_start(WorkerContext(index=0, run_root=folder))
    assert judge._backend.model.backbone.device.type == DEVICE.type
    yield judge
    del judge._backend
    gc.collect()
    torch.cuda.empty_cache()


def both_ways(judge):
    frames = noise(8, SIDE, SIDE)
    return benchmark.shared(judge._backend, frames), benchmark.whole(judge._backend, frames)


def in_float32(folder):
    """RoboMeter, tiny and in float32"""
    with loaded(folder) as judge:
        expect_close("against whole windows", *both_ways(judge), measuring.FLOAT32_TOLERANCE)


def at_full_size(folder):
    """RoboMeter in bfloat16, at the 4B dimensions if there is a GPU"""
    manifest = array_manifest(folder, {str(n): noise(FRAMES, SIDE, SIDE, n) for n in range(CASES)})
    size = {"size": benchmark.dimensions(on_gpu=True)} if CUDA else {}
    with loaded(folder, dtype="bfloat16", **size) as judge:
        ours, plain = both_ways(judge)
        judge._backend.model.backbone.set_attn_implementation("eager")
        other = benchmark.whole(judge._backend, noise(8, SIDE, SIDE))
        judge._backend.model.backbone.set_attn_implementation("sdpa")
        tolerance = measuring.bfloat16_tolerance(plain, other)
        expect_close("against whole windows", ours, plain, tolerance)
        alone = measuring.measure(judge, manifest)
        print(f"         {FRAMES} frames each: {alone}", flush=True)
        measuring.expect_halving(judge, manifest, tolerance)
    run = prm_judge.run(
        manifest,
        prm="paired",
        plugins=[TWO_WORKERS, CORE_ONLY],
        prm_path=folder / "model",
        workers=2,
        run_root=folder / "run",
        cache=False,
    )
    curves = measuring.curves_of(run)
    shares = np.bincount([result.trace.metadata["worker"] for result in run.results], minlength=2)
    expect("two workers on one device", shares.all(), "they took {} and {} cases".format(*shares))
    expect_close("their scores", curves, alone.curves, tolerance)
