"""The encoder of the judge that also runs on a CPU."""

import os
import time
from unittest import mock

import torch
from transformers import Dinov2Config, Dinov2Model

import prm_judge
from benchmarks.gpu import measuring
from tests.support import CORE_ONLY, EXAMPLES


def against_the_cpu(folder):
    """The embedding judge, at DINOv2-small's dimensions if there is a GPU"""
    torch.manual_seed(0)
    width, layers, cases = (384, 12, 10) if measuring.CUDA else (48, 2, 1)
    config = Dinov2Config(hidden_size=width, num_hidden_layers=layers, num_attention_heads=6)
    Dinov2Model(config).save_pretrained(folder / "model")
    options = {"prm": "embedding", "prm_path": folder / "model", "limit": cases, "cache": False}

    def curves(name):
        started = time.monotonic()
        run = prm_judge.run(
            EXAMPLES / "cases.jsonl", run_root=folder / name, plugins=CORE_ONLY, **options
        )
        assert not run.failed, run.failed[0].error
        print(
            f"         {name}: {cases / (time.monotonic() - started):.2f} rollouts/s with loading"
        )
        return [value for result in run.results for value in result.trace.progress]

    chosen = curves("its own choice of device")
    with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
        measuring.expect_close("against the CPU", chosen, curves("the CPU"), 0.05)
