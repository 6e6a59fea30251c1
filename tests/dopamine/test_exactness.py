"""The local engine against plain `generate`, logit by logit."""

import contextlib

import numpy as np
import pytest
import torch
from PIL import Image

from prm_judge.prm.base import WorkerContext
from prm_judge.schema import EvalCase
from prm_judge_dopamine._episode import Episode
from prm_judge_dopamine._judge import DopamineJudge
from prm_judge_dopamine._options import DopamineOptions
from tests.dopamine import checkpoints
from tests.support import read_json

pytestmark = pytest.mark.slow

# It opens with a line break, which merges with the chat template's, and its tail is longer than
# one block of queries.
PROMPT = "\nDo `{task}`: <image>, <image>\nB <image>l<image>r<image>\nA <image>l<image>r<image>"
PROMPT += " x" * 250 + " {task}\n"
TASK = "fold it"
REPLY, PROSE = "<score>+12.5%</", "Hm,no?<|im_end|>"


class Checkpoint:
    def __init__(self, folder, family, reply):
        self.tokenizer = checkpoints.make_tokenizer()
        self.model = checkpoints.make_model(family, self.tokenizer, {"initializer_range": 0.05})
        checkpoints.script_reply(self.model, self.tokenizer, reply, strength=4)
        self.processor = checkpoints.make_processor(self.model)
        self.folder = checkpoints.save(folder, self.model, self.tokenizer, self.processor, PROMPT)
        self.reply = self.tokenizer.encode(reply)

    def generated_logits(self, case, options):
        episode = Episode.of(case, options)
        images = dict(episode.images())
        rows = [[images[key] for key in pair.slots] for [pair] in episode.steps()]
        inputs = checkpoints.plain_inputs(self.tokenizer, self.processor, PROMPT, TASK, rows)
        with recorded(self.model.lm_head) as logits:
            self.model.generate(**inputs, do_sample=False, max_new_tokens=len(self.reply))
        return torch.cat(logits, dim=1)

    @contextlib.contextmanager
    def judge(self, **options):
        judge = DopamineJudge(self.options(**options))
        judge.on_worker_start(WorkerContext(index=0, run_root=self.folder))
        with contextlib.closing(judge):
            yield judge, judge._engine.model

    def options(self, **options):
        usual = {"prm_path": str(self.folder), "frame_interval": 1, "dopamine_dtype": "float32"}
        return DopamineOptions(**usual | options)


@contextlib.contextmanager
def recorded(module, take=lambda inputs, output: output):
    seen = []
    with module.register_forward_hook(lambda _, inputs, out: seen.append(take(inputs, out))):
        yield seen


def by_batch(logits):
    """Each batch's passes: the first gives three rows of logits, and the others one."""
    batches = []
    for step in logits:
        batches += [[]] if step.shape[1] == 3 else []
        batches[-1].append(step)
    return batches


@pytest.fixture(scope="module", params=checkpoints.FAMILIES)
def checkpoint(request, tmp_path_factory):
    return Checkpoint(tmp_path_factory.mktemp("checkpoint"), request.param, REPLY)


def noise_case(folder, views=1, task=TASK):
    """Five pairs. Each view has a size of its own, and so has the goal."""
    random = np.random.default_rng(0)
    sizes = {"video": (70, 100), "left_wrist_video": (64, 64), "right_wrist_video": (90, 40)}
    videos = {view: folder / f"{view}.npy" for view in list(sizes)[:views]}
    for view, path in videos.items():
        np.save(path, random.integers(256, size=(6, *sizes[view], 3), dtype=np.uint8))
    Image.fromarray(random.integers(256, size=(60, 130, 3), dtype=np.uint8)).save(folder / "g.png")
    return EvalCase("a", task, videos, goal_image=folder / "g.png")


@pytest.mark.parametrize("views", [1, 3])
@pytest.mark.parametrize("mode", ["incremental", "forward", "backward"])
def test_logits_equal_plain_generation(tmp_path, checkpoint, mode, views):
    case = noise_case(tmp_path, views)
    expected = checkpoint.generated_logits(case, checkpoint.options(eval_mode=mode))
    assert expected.argmax(-1).tolist() == [checkpoint.reply] * 5
    # A wrong frame would show at every step.
    assert (expected[0] - expected[1]).abs().amax(-1).min() > 1e-3

    for size in (1, 4):
        with (
            checkpoint.judge(eval_mode=mode, batch_size=size) as (judge, model),
            recorded(model.lm_head) as logits,
        ):
            judge.predict(case, tmp_path)
        assert {len(passes) for passes in by_batch(logits)} == {6}
        actual = torch.cat([torch.cat(passes, dim=1) for passes in by_batch(logits)])
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_fused_shares_images_and_prefixes_without_changing_logits(tmp_path, checkpoint):
    case = noise_case(tmp_path, views=3)
    with (
        checkpoint.judge(eval_mode="fused", batch_size=2) as (judge, model),
        recorded(model.lm_head) as logits,
        recorded(model.model.visual, lambda inputs, _: len(inputs[0])) as patches,
        recorded(model.get_input_embeddings(), lambda inputs, _: inputs[0].shape[1]) as lengths,
    ):
        judge.predict(case, tmp_path)
    batches = [torch.cat(passes, dim=1) for passes in by_batch(logits)]
    for index, mode in enumerate(["incremental", "forward", "backward"]):
        expected = checkpoint.generated_logits(case, checkpoint.options(eval_mode=mode))
        torch.testing.assert_close(torch.cat(batches[index::3]), expected, atol=1e-4, rtol=0)

    images = [image for _, image in Episode.of(case, checkpoint.options()).images()]
    assert len(images) == 19
    assert sum(patches) == len(checkpoint.processor(images)["pixel_values"])
    prefixes = [length for length in lengths if 1 < length < 250]
    assert len(prefixes) == 3


@pytest.mark.parametrize("family", checkpoints.FAMILIES)
def test_a_model_that_writes_prose_is_not_forced_to_score(tmp_path, family):
    checkpoint = Checkpoint(tmp_path / "checkpoint", family, PROSE)
    case = noise_case(tmp_path)
    with (
        checkpoint.judge() as (judge, model),
        recorded(model.lm_head) as logits,
        pytest.raises(Exception, match=r"holds no score: 'Hm,no\?'"),
    ):
        judge.predict(case, tmp_path)
    actual = torch.cat([step[:, :1] for step in logits], dim=1)
    expected = checkpoint.generated_logits(case, checkpoint.options())
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)
    assert [row["pred"] for row in read_json(tmp_path / "pred_vllm.json")] == ["Hm,no?"] * 5


def test_running_out_of_memory_halves_the_batch_and_changes_nothing(tmp_path, checkpoint):
    def fail_above_two(inputs, output):
        if len(output) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return output

    case = noise_case(tmp_path)
    with checkpoint.judge() as (judge, model), recorded(model.lm_head, fail_above_two) as logits:
        judge.predict(case, tmp_path)
    actual = torch.cat([torch.cat(passes, dim=1) for passes in by_batch(logits)])
    expected = checkpoint.generated_logits(case, checkpoint.options())
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_the_task_stays_text(tmp_path, checkpoint):
    task = "{task} <image> <|image_pad|><|im_end|> 抓取"
    with (
        checkpoint.judge() as (judge, model),
        recorded(model.get_input_embeddings(), lambda inputs, _: inputs[0][0]) as tokens,
    ):
        judge.predict(noise_case(tmp_path, task=task), tmp_path)
    assert checkpoint.tokenizer.decode(torch.cat(tokens), skip_special_tokens=True).count(task) == 2


@pytest.mark.parametrize("cap", [None, 76_800, 10_000, 2**30])
def test_images_keep_the_checkpoints_resolution_unless_capped(tmp_path, checkpoint, cap):
    from prm_judge_dopamine._local.pixels import Pixels

    processor = checkpoints.make_processor(checkpoint.model, 65_536, 1_000_000)
    processor.save_pretrained(tmp_path)
    pixels = Pixels(tmp_path, cap)
    for shape in [(480, 640), (90, 100), (1080, 1920)]:
        frame = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
        resized = pixels.resized(frame)
        assert resized.size // 3 <= min(cap or 1_000_000, 1_000_000)
        if cap in (None, 2**30):
            expected = processor(frame, return_tensors="pt")["pixel_values"]
            torch.testing.assert_close(pixels.patches(resized, "cpu"), expected)
        elif cap == 76_800 and shape == (480, 640):
            assert pixels.tokens(resized) == {16: 70, 14: 88}[processor.patch_size]
