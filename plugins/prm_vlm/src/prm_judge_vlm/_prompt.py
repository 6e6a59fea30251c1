"""Write a request's message: the guide, the task, then each frame with its id and state."""

import base64
import io
import json
import re
from importlib import resources
from pathlib import Path
from typing import Any

import attrs
from PIL import Image

from prm_judge import PrmJudgeError
from prm_judge.frames import Frame
from prm_judge_vlm._sampling import Request

Part = dict[str, Any]
_MOST_GUIDE_CHARACTERS = 100_000
_SPECIAL_TOKEN = re.compile(r"<(?=[^<>\s]{1,64}>)")
_ORDERED = "The other frames follow in order of time."
_SHUFFLED = "The other frames follow in random order, and their ids say nothing about time."
# Not valid JSON, so that a model which repeats it has given no score.
_FORMAT = '{"frames": [{"id": FRAME ID, "reason": ONE SHORT SENTENCE, "score": 0 TO 100}, ...]}'


def read_guide(path: Path | None) -> str:
    source = path or resources.files("prm_judge_vlm") / "guide.txt"
    try:
        with source.open("r", encoding="utf-8-sig") as file:
            guide = file.read(_MOST_GUIDE_CHARACTERS + 1)
    except OSError as error:
        raise PrmJudgeError(f"Can't read --vlm-prompt {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise PrmJudgeError(f"--vlm-prompt {path} is not UTF-8 text. Save it as UTF-8.") from None
    if not guide.strip() or len(guide) > _MOST_GUIDE_CHARACTERS:
        raise PrmJudgeError(
            f"--vlm-prompt {path} must hold from 1 to {_MOST_GUIDE_CHARACTERS:,} characters."
        )
    return guide.strip()


def data_url(frame: Frame, longest_side: int) -> str:
    image, jpeg = Image.fromarray(frame), io.BytesIO()
    image.thumbnail((longest_side, longest_side))
    image.save(jpeg, "JPEG", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()


@attrs.frozen(kw_only=True)
class Episode:
    """All that the model may see of a case. Its policy, id and label are no part of that."""

    guide: str
    task: str
    images: dict[int, str]
    states: dict[int, str]
    is_shuffled: bool

    def message(self, request: Request, complaint: str | None) -> list[Part]:
        """`complaint` is what was wrong with the last reply to the same request."""
        task = _as_text(json.dumps(self.task, ensure_ascii=False))
        parts = self._frame(f"{self.guide}\n\nTask: {task}\n\nInitial frame (score 0)", 0)
        opening = f"{_SHUFFLED if self.is_shuffled else _ORDERED}\n\n"
        for frame_id, index in request.shown.items():
            parts += self._frame(f"{opening}Frame {frame_id}", index)
            opening = ""
        closing = (
            f"Score the frames with these ids: {', '.join(map(str, request.asked))}.\n"
            f"Reply with JSON alone, one entry for each of them: {_FORMAT}"
        )
        if complaint:
            closing += f"\nAn earlier reply could not be used: {complaint}"
        return [*parts, {"type": "text", "text": closing}]

    def _frame(self, heading: str, index: int) -> list[Part]:
        state = f"\nState:\n{_as_text(self.states[index])}" if self.states.get(index) else ""
        return [
            {"type": "text", "text": f"{heading}{state}\nImage:"},
            {"type": "image_url", "image_url": {"url": self.images[index]}},
        ]


def _as_text(text: str) -> str:
    """A server's tokenizer would take `<image>` or `<|im_end|>` for a control token."""
    return _SPECIAL_TOKEN.sub("< ", text).encode(errors="replace").decode()
