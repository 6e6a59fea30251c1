"""The prompt as tokens. `AutoProcessor` would do this, but it needs torchvision."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer
from transformers import AutoTokenizer

from prm_judge import PrmJudgeError
from prm_judge_dopamine._prompt import IMAGE, SLOTS, TASK
from prm_judge_dopamine._replies import OPENING


class ChatText:
    def __init__(self, folder: Path, template: str, image_token: int) -> None:
        tokenizer: Any = AutoTokenizer.from_pretrained(folder)
        self._full: Tokenizer = tokenizer.backend_tokenizer
        # It knows no special tokens, so any that a task spells out stay text.
        self._plain = Tokenizer(self._full.model)
        self._plain.normalizer = self._full.normalizer
        self._plain.pre_tokenizer = self._full.pre_tokenizer
        self._special: dict[str, int] = tokenizer.get_added_vocab()
        self._image_token = image_token
        # Cut only at special tokens: text merges across every other join, such as the task's.
        pattern = "|".join(map(re.escape, sorted(self._special, key=len, reverse=True)))
        self._spans = re.split(f"({pattern})", _chat(tokenizer, folder, template))
        if (images := len(self.around_images("")) - 1) != SLOTS:
            raise PrmJudgeError(
                f"The chat template in {folder} made {images} image slots out of the prompt's "
                f"{SLOTS}. Copy the tokenizer and chat template files from the base model."
            )
        self.opening: list[int] = self._plain.encode(OPENING).ids
        self.end_token: int | None = tokenizer.eos_token_id

    def around_images(self, task: str) -> list[list[int]]:
        """The nine runs of tokens before, between and after the images."""
        runs: list[list[int]] = [[]]
        for span in self._spans:
            if span not in self._special:
                runs[-1] += self._plain.encode(span.replace(TASK, task)).ids
            elif self._special[span] == self._image_token:
                runs.append([])
            else:
                runs[-1].append(self._special[span])
        return runs

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._full.decode(list(tokens), skip_special_tokens=True))


def _chat(tokenizer: Any, folder: Path, template: str) -> str:
    # The tokenizer ignores the processor's older file, and its own template may know no images.
    older = folder / "chat_template.json"
    if older.is_file() and not (folder / "chat_template.jinja").is_file():
        tokenizer.chat_template = json.loads(older.read_bytes())["chat_template"]
    if not tokenizer.chat_template:
        raise PrmJudgeError(f"{folder} has no chat template. Copy it from the base model.")
    content: list[dict[str, str]] = []
    for text in template.split(IMAGE):
        content += [{"type": "image"}, {"type": "text", "text": text}]
    messages = [{"role": "user", "content": content[1:]}]
    return str(tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True))
