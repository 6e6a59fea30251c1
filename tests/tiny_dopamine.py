"""A tiny Qwen3-VL checkpoint trained to answer as Robo-Dopamine does, and rollouts for it.

`python -m tests.tiny_dopamine DIR` writes the checkpoint. All that it can judge is a simulated
scene in which a bar fills up, and it reads the bar in fifths.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image

from tests.support import encode_video, write_jsonl

PROMPT = "{task}\n<image><image>B<image><image><image>A<image><image><image>"
TASK = "fill the bar"
ROLLOUTS = {
    "steady": (0, 0.2, 0.4, 0.6, 0.8, 1, 1, 1, 1),
    "setback": (0, 0.2, 0.6, 0.8, 0.4, 0.2, 0.6, 0.8, 1),
    "dropped": (0, 0.2, 0.4, 0.6, 0.6, 0.4, 0.2, 0.2, 0),
}
"""True progress at evenly spaced frames."""
_LEVELS, _STEPS = 5, 280


def scene(progress, height=48, width=64):
    filled = np.clip(progress * width - np.arange(width), 0, 1)[:, None]
    row = filled * (40, 200, 60) + (1 - filled) * (150, 40, 40)
    return np.tile(row.round().astype(np.uint8), (height, 1, 1))


def write_rollouts(folder, frames_per_step=72):
    """Write `ROLLOUTS` as videos with one, two and three views. Returns the manifest."""
    folder, lines = Path(folder), []
    wrists = [(), ("wrist_video",), ("left_wrist_video", "right_wrist_video")]
    for (name, course), views in zip(ROLLOUTS.items(), wrists, strict=True):
        times = np.arange((len(course) - 1) * frames_per_step + 1) / frames_per_step
        frames = [scene(progress) for progress in np.interp(times, range(len(course)), course)]
        line = {"case_id": name, "task": TASK, "goal_image": "goal.png"}
        for view in ("video", *views):
            line[view] = encode_video(folder / f"{name}_{view}.mp4", frames, fps=30).name
        lines.append(line | {"label": "success" if course[-1] == 1 else "failure"})
    Image.fromarray(scene(1)).save(folder / "goal.png")
    return write_jsonl(folder / "cases.jsonl", lines)


def shared_checkpoint(tmp_path_factory):
    """The checkpoint, trained once for a pytest session and all its xdist workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "tiny_dopamine"
    with FileLock(folder.with_suffix(".lock")):
        return folder if (folder / "prompt.txt").exists() else write_checkpoint(folder)


def write_checkpoint(folder):
    """Train the model, seeded, and write it with its `prompt.txt`. Returns the folder."""
    from tests.dopamine import checkpoints

    tokenizer = checkpoints.make_tokenizer()
    model = checkpoints.make_model(
        "qwen3_vl",
        tokenizer,
        text={"num_hidden_layers": 2, "num_key_value_heads": 4, "initializer_range": 0.08},
        vision={"depth": 1, "deepstack_visual_indexes": [0]},
    )
    processor = checkpoints.make_processor(model, most_pixels=1024)  # one token for each image
    _train(model, tokenizer, processor)
    return checkpoints.save(Path(folder), model, tokenizer, processor, PROMPT)


def _reply(before, after):
    hop = (after - before) / (_LEVELS - before if after > before else before or 1)
    return f"<score>{100 * hop:+.1f}%</score><|im_end|>".replace("+0.0", "0.0")


def _train(model, tokenizer, processor):
    import torch
    from transformers import get_cosine_schedule_with_warmup

    from tests.dopamine.checkpoints import plain_inputs

    random = np.random.default_rng(0)
    levels, variants = _LEVELS + 1, 16
    blur = np.linspace(-0.4, 0.4, variants)
    scenes = [scene((level + offset) / _LEVELS) for level in range(levels) for offset in blur]
    pixels = processor([*scenes, np.full((170, 274, 3), 237, np.uint8)], return_tensors="pt")
    patches = pixels["pixel_values"].unflatten(0, (len(scenes) + 1, -1))
    blank = levels

    before, after = np.divmod(np.arange(levels**2), levels)
    replies = [_reply(*pair) for pair in zip(before, after, strict=True)]
    replies = tokenizer(replies, padding=True, return_tensors="pt")["input_ids"]
    tasks = ["x", TASK, "put the can into the basket"]
    prompts = [
        plain_inputs(tokenizer, processor, PROMPT, task, [scenes[:8]])["input_ids"]
        for task in tasks
    ]

    optimizer = torch.optim.AdamW(model.parameters(), 3e-3, betas=(0.9, 0.95), fused=True)
    schedule = get_cosine_schedule_with_warmup(optimizer, 20, _STEPS)
    for _ in range(_STEPS):
        # Each step encodes one variant of each level, and the blank, for all the pairs.
        chosen = [*np.arange(levels) * variants + random.integers(variants, size=levels), -1]
        encoded = model.get_image_features(
            patches[chosen].flatten(0, 1), pixels["image_grid_thw"][: len(chosen)]
        )
        goal = random.choice([_LEVELS, blank], len(before))
        earlier = np.where((before == _LEVELS) & (random.random(len(before)) < 0.5), goal, before)
        slots = np.stack([0 * goal, goal, *[earlier] * 3, *[after] * 3], axis=1).ravel()
        encoded.pooler_output = [torch.cat(encoded.pooler_output)[slots]]
        encoded.deepstack_features = [[torch.cat(f)[slots]] for f in encoded.deepstack_features]
        prompt = prompts[random.choice(3, p=[0.6, 0.3, 0.1])]
        tokens = torch.cat([prompt.expand(len(replies), -1), replies[:, :-1]], dim=1)
        # With one token for each image, M-RoPE's positions are the tokens' indices.
        logits = model(
            input_ids=tokens,
            position_ids=torch.arange(tokens.shape[1]).expand(3, len(tokens), -1),
            mm_encoder_outputs={"image": encoded},
            logits_to_keep=replies.shape[1],
            use_cache=False,
        ).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), replies.flatten())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rollouts", type=Path, help="also write videos and a manifest here")
    arguments = parser.parse_args()
    print(write_checkpoint(arguments.folder))
    if arguments.rollouts:
        print(write_rollouts(arguments.rollouts))
