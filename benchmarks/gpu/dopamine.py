"""Robo-Dopamine's local engine."""

import attrs
import torch
from torch.nn.functional import scaled_dot_product_attention

import prm_judge
from benchmarks import dopamine as benchmark
from benchmarks.gpu import measuring
from benchmarks.gpu.measuring import CUDA, DEVICE, expect_close
from prm_judge.prm.base import WorkerContext
from prm_judge_dopamine._judge import DopamineJudge
from prm_judge_dopamine._local.attention import _attend, use_prefix_attention
from prm_judge_dopamine._options import DopamineOptions
from tests.dopamine import checkpoints

TARGETS = {"incremental": 1.35, "forward": 2, "backward": 2}
TINY = benchmark.dimensions(
    (2, 64, 128, 2), (2, 32, 32, 2, [0]), num_key_value_heads=1, head_dim=32, vocab_size=1024
)
CASES, PAIRS, FRAME = (4, 20, (640, 480)) if CUDA else (2, 4, (96, 64))
# Plain `generate` needs more than 24 GB for the default batch of 10.
BATCH = 10 if CUDA and torch.cuda.get_device_properties(0).total_memory > 38e9 else 3


def attention(_folder):
    """Attention after a cached prefix, in bfloat16, against a full mask in float32"""
    torch.manual_seed(0)
    for new in (300, 1):
        query = 3 * torch.randn(2, 32, new, 128, device=DEVICE).bfloat16()
        key, value = torch.randn(2, 2, 8, 100 + new, 128, device=DEVICE).bfloat16()
        mask = torch.ones(new, 100 + new, dtype=torch.bool, device=DEVICE).tril(100)
        wide = (tensor.float().repeat_interleave(4, dim=1) for tensor in (key, value))
        plain = scaled_dot_product_attention(query.float(), *wide, mask).transpose(1, 2)
        ours, _ = _attend(None, query, key, value, None, 128**-0.5)
        expect_close(f"{new} new after 100 cached", ours, plain, 0.02)


def in_float32(folder):
    """Robo-Dopamine, tiny and in float32, where a wrong token or position can't hide"""
    rig = Rig(folder, TINY, "float32")
    for mode in TARGETS:
        ours, plain = rig.our_logits(mode), rig.plain_logits(mode, "sdpa")
        expect_close(f"{mode} against generate", ours, plain, measuring.FLOAT32_TOLERANCE)


def at_full_size(folder):
    """Robo-Dopamine in bfloat16, at the 8B dimensions if there is a GPU"""
    rig = Rig(folder, benchmark.FULL if CUDA else TINY, "bfloat16")
    for mode in TARGETS:
        plain = rig.plain_logits(mode, "sdpa")
        tolerance = measuring.bfloat16_tolerance(plain, rig.plain_logits(mode, "eager"))
        expect_close(f"{mode} against generate", rig.our_logits(mode), plain, tolerance)
    benchmark.script_reply(rig.model, rig.tokenizer)
    for mode, target in TARGETS.items():
        plain, _ = benchmark.plain_seconds(*rig.plain_arguments(mode, BATCH))
        ours = measuring.measure(rig.judge(mode), rig.manifest)
        ratio = measuring.against(plain * CASES * PAIRS / ours.seconds, target, ".2f")
        print(f"         {mode}, {PAIRS} pairs each: {ours}; times generate {ratio}", flush=True)
    measuring.expect_halving(rig.judge("incremental"), rig.manifest, 1e-6)


class Rig:
    """A checkpoint written to disk, and loaded as a run loads it."""

    def __init__(self, folder, size, dtype):
        self.tokenizer = checkpoints.make_tokenizer()
        model = benchmark.build_model(self.tokenizer, size, getattr(torch, dtype))
        self.processor = checkpoints.make_processor(model)
        path = checkpoints.save(
            folder / "model", model, self.tokenizer, self.processor, benchmark.PROMPT
        )
        del model
        torch.cuda.empty_cache()
        self.options = DopamineOptions(prm_path=str(path), frame_interval=10, dopamine_dtype=dtype)
        loader = DopamineJudge(self.options)
        loader.on_worker_start(WorkerContext(index=0, run_root=folder))
        self.engine, self.model, self.folder = loader._engine, loader._engine.model, folder
        assert self.model.device.type == DEVICE.type, self.model.device
        self.manifest = benchmark.write_cases(folder, CASES, PAIRS, FRAME)
        self.case = prm_judge.load_cases(self.manifest)[0]

    def judge(self, mode):
        judge = DopamineJudge(attrs.evolve(self.options, eval_mode=mode, batch_size=BATCH))
        judge._engine = self.engine
        use_prefix_attention(self.model)
        return judge

    def plain_arguments(self, mode, batch_size):
        options = attrs.evolve(self.options, eval_mode=mode, batch_size=batch_size)
        return self.model, self.tokenizer, self.processor, self.case, options

    def our_logits(self, mode):
        """Of the first token of two replies."""
        judge = self.judge(mode)
        prepared = judge.prepare(self.case, self.folder)
        return self._first_logits(lambda: judge.score(prepared, prepared.items[:2]))

    def plain_logits(self, mode, kernels):
        inputs = benchmark.plain_batch(*self.plain_arguments(mode, 2))
        self.model.set_attn_implementation(kernels)
        logits = self._first_logits(lambda: self.model.generate(**inputs, max_new_tokens=1))
        self.model.set_attn_implementation("sdpa")
        return logits

    def _first_logits(self, work):
        seen = []
        with self.model.lm_head.register_forward_hook(lambda *call: seen.append(call[-1])):
            work()
        return seen[0][:, 0]
