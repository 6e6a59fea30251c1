"""Verdicts, and a judge's speed, memory and use of the device."""

import contextlib
import gc
import statistics
import tempfile
import threading
import time
from dataclasses import dataclass
from unittest import mock

import numpy as np
import torch

import prm_judge
from prm_judge_runner_local.devices import nvidia_smi
from tests.support import CORE_ONLY

CUDA = torch.cuda.is_available()
DEVICE = torch.device("cuda" if CUDA else "cpu")
BUSY_TARGET = 0.9
FLOAT32_TOLERANCE = 1e-3
failures = []


def expect(name, holds, detail):
    print(f"  {'ok' if holds else 'FAILED':7}{name}: {detail}", flush=True)
    if not holds:
        failures.append(name)


def expect_close(name, ours, plain, tolerance):
    error = relative_error(ours, plain)
    expect(name, error <= tolerance, f"off by {error:.1e}, of {tolerance:.1e} allowed")


def relative_error(ours, plain):
    ours, plain = (torch.as_tensor(values).cpu().double() for values in (ours, plain))
    assert ours.shape == plain.shape, (ours.shape, plain.shape)
    return float((ours - plain).norm() / plain.norm())


def bfloat16_tolerance(plain, plain_with_other_kernels):
    """How far rounding alone moves the plain path sets how far ours may lie from it."""
    return max(3 * relative_error(plain_with_other_kernels, plain), 0.02)


def against(value, target, unit):
    """A missed target is reported, but is no failure: it depends on the device."""
    return f"{value:{unit}} ({'meets' if value >= target else 'MISSES'} {target:{unit}})"


@dataclass
class Measured:
    curves: np.ndarray
    batches: list
    """The sizes of those that were scored."""
    seconds: float
    """From the first batch to the last."""
    busy: float
    peak_bytes: int

    def __str__(self):
        memory = f"peak memory {self.peak_bytes / 2**30:.1f} GiB; " if CUDA else ""
        return (
            f"{len(self.curves) / self.seconds:.2f} rollouts/s; {memory}"
            f"busy {against(self.busy, BUSY_TARGET, '.0%')}"
        )


def measure(judge, manifest, *, most_items=None, **options):
    """Run a started judge in this process. A batch over `most_items` runs out of memory."""
    spans, batches, score = [], [], judge.score

    def timed(prepared, batch):
        if most_items and len(batch) > most_items:
            raise torch.OutOfMemoryError("Simulated: out of memory")
        start = time.time()
        scores = score(prepared, batch)  # which reads them back, and so waits for the device
        spans.append((start, time.time()))
        batches.append(len(batch))
        return scores

    gc.collect()
    if CUDA:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    with (
        tempfile.TemporaryDirectory() as root,
        mock.patch.object(judge, "score", timed),
        mock.patch.object(judge, "on_worker_start"),
        mock.patch.object(judge, "fingerprint", return_value=None),
        _sampling_the_gpu() as utilisation,
    ):
        run = prm_judge.run(manifest, prm=judge, run_root=root, plugins=CORE_ONLY, **options)
    first, last = spans[0][0], spans[-1][1]
    # Where nvidia-smi can't tell, as for a MIG slice, the time in the judge's `score` stands in.
    scoring = sum(end - start for start, end in spans) / (last - first)
    samples = [share for at, share in utilisation if first <= at <= last]
    peak = torch.cuda.max_memory_allocated() if CUDA else 0
    busy = statistics.fmean(samples) if samples else scoring
    return Measured(curves_of(run), batches, last - first, busy, peak)


def curves_of(run):
    assert not run.failed, run.failed[0].error
    return np.array([result.trace.progress for result in run.results])


@contextlib.contextmanager
def _sampling_the_gpu():
    """Gives a list that fills with (time, share of it in which a kernel ran)."""
    samples, done = [], threading.Event()

    def sample():
        while not done.wait(0.2):
            for gpu, percent in nvidia_smi("uuid", "utilization.gpu"):
                if gpu.endswith(uuid) and percent.isdecimal():
                    samples.append((time.time(), int(percent) / 100))

    if CUDA:
        uuid = str(torch.cuda.get_device_properties(0).uuid)
        threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


def expect_halving(judge, manifest, tolerance):
    """On a GPU, memory really runs out: the cap lies between what one item and a batch need."""
    whole = measure(judge, manifest, limit=1)
    if CUDA:
        with mock.patch.object(judge, "batch_size", 1):
            measure(judge, manifest, limit=1)
        cap = (torch.cuda.max_memory_reserved() + whole.peak_bytes) / 2
        torch.cuda.set_per_process_memory_fraction(cap / torch.cuda.mem_get_info()[1])
    try:
        halved = measure(judge, manifest, limit=1, most_items=None if CUDA else 1)
    finally:
        if CUDA:
            torch.cuda.set_per_process_memory_fraction(1.0)
    name = "a batch that runs out of memory" + ("" if CUDA else " (simulated)")
    before, after = len(whole.batches), len(halved.batches)
    expect(name, after > before, f"a case took {after} batches in place of {before}")
    expect_close("its scores", halved.curves, whole.curves, tolerance)
