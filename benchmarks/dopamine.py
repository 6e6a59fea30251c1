"""The Robo-Dopamine judge against batched plain `generate`, on one random-weight Qwen3-VL.

Frames are 640 x 480 and the prompt has the length of the authors'. With CUDA the model has the
8B dimensions. Otherwise it is small, but shaped so that the vision tower, attention and the
dense layers keep about their shares of the 8B model's arithmetic.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import prm_judge
from prm_judge_dopamine._episode import Episode
from prm_judge_dopamine._judge import DopamineJudge
from prm_judge_dopamine._local.engine import LocalEngine
from prm_judge_dopamine._options import DopamineOptions
from tests.dopamine import checkpoints
from tests.support import encode_video, write_jsonl

CUDA = torch.cuda.is_available()
TASK = "x x x x"
# With the task twice, the nine texts have 87, 15, 11, 10, 10, 8, 10, 10 and 529 tokens.
PROMPT = "<image>".join(
    [" x" * 83 + "{task}", *(" x" * n for n in (15, 11, 10, 10, 8, 10, 10)), " x" * 525 + "{task}"]
)
REPLY, REPLY_TOKENS = "<score>+12.5%</score>", 11

TEXT_KEYS = ("num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads")
VISION_KEYS = ("depth", "hidden_size", "intermediate_size", "num_heads", "deepstack_visual_indexes")


def dimensions(text, vision, **more):
    """The arguments of `checkpoints.make_model`."""
    return {
        "text": {"head_dim": 128, **dict(zip(TEXT_KEYS, text, strict=True)), **more},
        "vision": {"num_position_embeddings": 2304, **dict(zip(VISION_KEYS, vision, strict=True))},
    }


FULL = dimensions(
    (36, 4096, 12_288, 32),
    (27, 1152, 4304, 16, [8, 16, 24]),
    num_key_value_heads=8,
    vocab_size=151_936,
)
SMALL = dimensions((2, 512, 6144, 2), (2, 128, 512, 2, [0]), num_key_value_heads=1)


def build_model(tokenizer, size, dtype):
    with torch.device("cuda" if CUDA else "cpu"):
        return checkpoints.make_model("qwen3_vl", tokenizer, **size, dtype=dtype)


def script_reply(model, tokenizer):
    """So that both sides decode a reply of the real length."""
    checkpoints.script_reply(model, tokenizer, REPLY, strength=1e4)


def write_cases(folder, cases, pairs, size=(640, 480)):
    background = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    background = np.asarray(Image.fromarray(background).resize(size))
    Image.fromarray(255 - background).save(folder / "goal.png")
    encode_video(folder / "a.mp4", [np.roll(background, n, 1) for n in range(10 * pairs + 1)])
    line = {"task": TASK, "video": "a.mp4", "goal_image": "goal.png"}
    return write_jsonl(folder / "cases.jsonl", [line | {"case_id": f"c{n}"} for n in range(cases)])


def clocks():
    if CUDA:
        torch.cuda.synchronize()
    return np.array([time.perf_counter(), time.thread_time()])


class TimedJudge(DopamineJudge):
    def __init__(self, options, model):
        super().__init__(options)
        self.model, self.busy = model, np.zeros(2)

    def on_worker_start(self, context):
        self._engine = LocalEngine(self.model, Path(self._options.prm_path), PROMPT, None)
        self.started = clocks()

    def score(self, prepared, batch):
        start = clocks()
        scores = super().score(prepared, batch)
        self.finished = clocks()
        self.busy += self.finished - start
        return scores


def plain_batch(model, tokenizer, processor, case, options):
    """The inputs of `generate` for a case's first batch of pairs."""
    episode = Episode.of(case, options)
    images, steps = dict(episode.images()), episode.steps()[: options.batch_size]
    rows = [[images[key] for key in pair.slots] for [pair] in steps]
    inputs = checkpoints.plain_inputs(tokenizer, processor, PROMPT, TASK, rows)
    return {name: tensor.to(model.device) for name, tensor in inputs.items()}


def plain_seconds(model, tokenizer, processor, case, options):
    """Wall and CPU seconds for each pair of one batch, with its inputs ready beforehand."""
    inputs = plain_batch(model, tokenizer, processor, case, options)
    model.set_attn_implementation("sdpa")
    start = clocks()
    model.generate(**inputs, do_sample=False, max_new_tokens=REPLY_TOKENS)
    return (clocks() - start) / len(inputs["input_ids"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=4 if CUDA else 1)
    parser.add_argument("--pairs", type=int, default=30 if CUDA else 20, help="in each case")
    parser.add_argument("--batch-size", type=int, default=10 if CUDA else 4)
    arguments = parser.parse_args()
    tokenizer = checkpoints.make_tokenizer()
    model = build_model(tokenizer, *(FULL, torch.bfloat16) if CUDA else (SMALL, torch.float32))
    script_reply(model, tokenizer)
    processor = checkpoints.make_processor(model)
    device = torch.cuda.get_device_name() if CUDA else f"CPU, {torch.get_num_threads()} threads"
    print(f"{model.num_parameters() / 1e6:,.0f}M parameters on {device}; {vars(arguments)}")

    with tempfile.TemporaryDirectory() as scratch:
        folder = checkpoints.save(Path(scratch), None, tokenizer, processor, PROMPT)
        model.config.save_pretrained(folder)
        manifest = write_cases(folder, arguments.cases, arguments.pairs)
        case = prm_judge.load_cases(manifest)[0]
        plain_seconds(model, tokenizer, processor, case, DopamineOptions(batch_size=1))  # warm up
        for mode in ("incremental", "forward", "backward"):
            options = DopamineOptions(
                prm_path=scratch, eval_mode=mode, frame_interval=10, batch_size=arguments.batch_size
            )
            plain = plain_seconds(model, tokenizer, processor, case, options)
            if CUDA:
                torch.cuda.reset_peak_memory_stats()
            judge = TimedJudge(options, model)
            run = prm_judge.run(manifest, prm=judge, run_root=folder / mode, cache=False)
            assert len(run.scored) == arguments.cases, run.results[0].error
            ours = judge.busy / (arguments.cases * arguments.pairs)
            wall_ratio, cpu_ratio = plain / ours
            extra = (
                f"peak memory {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB"
                if CUDA
                else f"{cpu_ratio:.2f}x by CPU time"
            )
            print(
                f"{mode:<12} {1 / ours[0]:.2f} pairs/s against {1 / plain[0]:.2f} for generate: "
                f"{wall_ratio:.2f}x; {extra}; the model was busy for "
                f"{judge.busy[0] / (judge.finished - judge.started)[0]:.0%} of the wall time",
                flush=True,
            )


if __name__ == "__main__":
    main()
