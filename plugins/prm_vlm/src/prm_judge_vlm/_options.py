"""The judge's options."""

from pathlib import Path
from typing import Literal

import attrs

from prm_judge.plugin import option
from prm_judge_chat.hosts import checked_url

KEY_VARIABLE = "PRMJUDGE_VLM_API_KEY"
MOST_SAMPLES = 2000
StateParts = Literal["both", "robot", "objects", "none"]


def _base_url(url: str | None) -> str | None:
    if url is None:
        return None
    return checked_url(url, "--vlm-url", KEY_VARIABLE).removesuffix("/chat/completions")


@attrs.frozen(kw_only=True)
class VlmOptions:
    vlm_url: str | None = option(
        None,
        "The endpoint's base URL, such as http://127.0.0.1:8000/v1. There is no default.",
        affects_results=False,
        metavar="URL",
    )
    vlm_model: str | None = option(None, "The model's name at --vlm-url.", metavar="NAME")
    # Secret, in case the key itself is given here by mistake.
    vlm_key_env: str | None = option(
        None,
        f"The environment variable that holds the key. Default: {KEY_VARIABLE}.",
        affects_results=False,
        secret=True,
        metavar="NAME",
    )
    vlm_identity: str | None = option(
        None,
        "A name for the served weights. The cache and resume then go by it, not by the URL.",
        affects_results=False,
    )
    vlm_fps: float = option(1.0, "Frames sampled for each second of video.", minimum=0.001)
    vlm_frames: int | None = option(
        None,
        "Sample this many frames from each video, in place of --vlm-fps.",
        minimum=2,
        maximum=MOST_SAMPLES,
    )
    vlm_max_images: int = option(
        16, "The most images in one request, the initial frame included.", minimum=2
    )
    vlm_image_size: int = option(
        768, "Larger frames are shrunk to this many pixels on their longer side.", minimum=16
    )
    vlm_repeats: int = option(
        1, "Judge this many times, and take each frame's median.", minimum=1, maximum=100
    )
    vlm_shuffle: bool = option(False, "Hide the frames' order, as GVL does.")
    vlm_seed: int = option(0, "The seed of --vlm-shuffle.")
    vlm_prefixes: bool = option(
        False, "Ask for each frame alone, showing the frames up to it, as RobotArena does."
    )
    vlm_states: StateParts = option(
        "both", "The parts of a rollout's simulator states that the model sees."
    )
    vlm_prompt: Path | None = option(
        None, "A text file that replaces the scoring guide.", affects_results=False
    )
    vlm_schema: bool = option(True, "Ask for structured output with a JSON schema.")
    vlm_temperature: float | None = option(
        None, "The model's sampling temperature. Default: the server's.", minimum=0, maximum=2
    )
    vlm_max_tokens: int | None = option(
        None, "The most tokens in a reply, reasoning included. Default: the server's.", minimum=1
    )
    vlm_reasks: int = option(
        1, "How often to ask again when a reply leaves a frame unscored.", minimum=0, maximum=10
    )
    vlm_concurrency: int = option(
        4, "Requests in flight from each worker.", affects_results=False, minimum=1, maximum=256
    )
    vlm_retries: int = option(
        4,
        "How often to retry after a server error or a lost connection.",
        affects_results=False,
        minimum=0,
        maximum=100,
    )
    vlm_timeout: float = option(
        600.0, "Seconds to wait for one reply.", affects_results=False, minimum=0.01, maximum=86400
    )

    def __attrs_post_init__(self) -> None:
        _base_url(self.vlm_url)
        if self.vlm_shuffle and self.vlm_prefixes:
            raise ValueError("--vlm-prefixes needs the order that --vlm-shuffle hides. Use one.")

    @property
    def base_url(self) -> str | None:
        return _base_url(self.vlm_url)
