"""Run every CUDA path of the judges, with random weights and no network.

With a GPU the models have the released dimensions, in bfloat16. Without one they are tiny, which
shows only that this check runs.
"""

import contextlib
import gc
import io
import sys
import tempfile
import time
import traceback
from pathlib import Path

import torch

from benchmarks.gpu import dopamine, embedding, robometer
from benchmarks.gpu.measuring import CUDA, failures
from prm_judge import PrmJudgeError
from prm_judge_runner_local.devices import refuse_unusable_gpu

STEPS = (
    dopamine.attention,
    dopamine.in_float32,
    dopamine.at_full_size,
    robometer.in_float32,
    robometer.at_full_size,
    embedding.against_the_cpu,
)


def main():
    try:
        refuse_unusable_gpu(torch)
    except PrmJudgeError as error:
        sys.exit(str(error))
    started = time.monotonic()
    device = (
        torch.cuda.get_device_name() if CUDA else "the CPU, with tiny models: NO GPU IS CHECKED"
    )
    print(f"torch {torch.__version__} on {device}", flush=True)
    torch.backends.cudnn.allow_tf32 = False  # or float32 convolutions would round like bfloat16
    for step in STEPS:
        print(f"\n{step.__doc__}", flush=True)
        # One step's fault must not cost the others their turn on a GPU that is hard to come by.
        with tempfile.TemporaryDirectory() as scratch:
            try:
                with contextlib.redirect_stderr(io.StringIO()):  # progress bars
                    step(Path(scratch))
            except Exception:
                traceback.print_exc()
                failures.append(step.__doc__)
        gc.collect()
        torch.cuda.empty_cache()
    verdict = f"FAILED: {'; '.join(failures)}" if failures else "All passed"
    print(f"\n{verdict}, in {time.monotonic() - started:.0f} s.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
