"""The encoder's speed, and what that costs in accuracy."""

import numpy as np

import prm_judge
from benchmarks._measure import measure
from benchmarks.fitted._fits import (
    FITTED_TRIALS,
    accuracy_of,
    checkpoint,
    encoded,
    examples,
    fitted,
    new_reader,
    pictures,
    trial,
)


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


PARTS = (float32, speed)
