"""Small Qwen3-VL and Qwen2.5-VL checkpoints, and the plain way to run them."""

import itertools
import json

import torch
from tokenizers.pre_tokenizers import ByteLevel
from transformers import AutoConfig, AutoModelForImageTextToText, Qwen2Tokenizer
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil

FAMILIES = ("qwen3_vl", "qwen2_5_vl")
_SPECIAL = ["im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad"]
# The reply splits as it does in Qwen's own vocabulary. Ġ is a space and Ċ a line break.
_MERGED = ["score", ">+", ">-", "%</", "ĊĊ", "Ġx", "user", "assistant"]
_CHAT = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' }}{% for part in m.content %}"
    "{{ '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}"
    "{% endfor %}{{ '<|im_end|>\\n' }}{% endfor %}"
    "{{ '<|im_start|>assistant\\n' if add_generation_prompt else '' }}"
)


def make_tokenizer():
    merges = [(word[:n], word[n]) for word in _MERGED for n in range(1, len(word))]
    pieces = [*sorted(ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Qwen2Tokenizer(
        vocab={piece: index for index, piece in enumerate(pieces)}, merges=merges
    )
    tokenizer.add_tokens([f"<|{name}|>" for name in _SPECIAL], special_tokens=True)
    tokenizer.eos_token, tokenizer.chat_template = "<|im_end|>", _CHAT
    return tokenizer


def make_model(family, tokenizer, text=(), vision=(), dtype=torch.float32):
    """Seeded random weights. `text` and `vision` override the tiny dimensions."""
    token = {name: tokenizer.convert_tokens_to_ids(f"<|{name}|>") for name in _SPECIAL}
    text = {
        "vocab_size": len(tokenizer),
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "bos_token_id": None,
        "eos_token_id": token["im_end"],
        **dict(text),
    }
    head = text.setdefault("head_dim", text["hidden_size"] // text["num_attention_heads"])
    sections = [head * 3 // 16, head * 5 // 32]
    sections.append(head // 2 - sum(sections))
    text["rope_parameters"] = {"rope_type": "default", "rope_theta": 100, "mrope_section": sections}
    own = {
        "qwen3_vl": {"deepstack_visual_indexes": [0, 1], "num_position_embeddings": 16},
        "qwen2_5_vl": {"fullatt_block_indexes": [1], "window_size": 56},
    }
    vision = {
        "depth": 2,
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_heads": 2,
        "out_hidden_size": text["hidden_size"],
        **own[family],
        **dict(vision),
    }
    config = AutoConfig.for_model(
        family,
        text_config=text,
        vision_config=vision,
        image_token_id=token["image_pad"],
        video_token_id=token["video_pad"],
        vision_start_token_id=token["vision_start"],
        vision_end_token_id=token["vision_end"],
        tie_word_embeddings=False,
    )
    torch.manual_seed(0)
    return AutoModelForImageTextToText.from_config(config, dtype=dtype).eval()


def make_processor(model, least_pixels=1024, most_pixels=2**24):
    size = {"shortest_edge": least_pixels, "longest_edge": most_pixels}
    return Qwen2VLImageProcessorPil(patch_size=model.config.vision_config.patch_size, size=size)


def save(folder, model, tokenizer, processor, prompt):
    """With the model left out if it is None."""
    for part in filter(None, (model, tokenizer, processor)):
        part.save_pretrained(folder)
    if model is not None and model.config.model_type == "qwen2_5_vl":  # as its release has it
        (folder / "chat_template.jinja").unlink()
        (folder / "chat_template.json").write_text(json.dumps({"chat_template": _CHAT}))
    (folder / "prompt.txt").write_text(prompt, encoding="utf-8")
    return folder


@torch.no_grad()
def script_reply(model, tokenizer, reply, strength):
    """Make a random model answer `reply`, by having each of its tokens favour the next.

    The rest of the model still moves the logits, the less so the greater the `strength`.
    """
    embeddings, head = model.get_input_embeddings().weight, model.lm_head.weight
    following = {}
    for token, after in itertools.pairwise(tokenizer.encode("\n" + reply)):
        following.setdefault(token, after)
    for axis, (token, after) in enumerate(following.items()):
        embeddings[token, axis] += strength
        head[after, axis] += 2


def plain_inputs(tokenizer, processor, prompt, task, rows, reply=""):
    """What Qwen's processor makes of a batch of pairs, each given as its eight images."""
    images = processor([image for row in rows for image in row], return_tensors="pt")
    content = []
    for text in prompt.replace("{task}", task).split("<image>"):
        content += [{"type": "image"}, {"type": "text", "text": text}]
    chat = tokenizer.apply_chat_template(
        [{"role": "user", "content": content[1:]}], tokenize=False, add_generation_prompt=True
    )
    first, *texts = (chat + reply).split("<|image_pad|>")
    counts = (images["image_grid_thw"][:8].prod(-1) // 4).tolist()
    chat = first + "".join("<|image_pad|>" * n + t for n, t in zip(counts, texts, strict=True))
    inputs = tokenizer([chat] * len(rows), return_tensors="pt")
    is_image = inputs["input_ids"] == tokenizer.convert_tokens_to_ids("<|image_pad|>")
    return {**inputs, **images, "mm_token_type_ids": is_image.int()}
