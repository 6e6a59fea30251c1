from pathlib import Path
from typing import Literal

import attrs

from prm_judge.plugin import option
from prm_judge_chat.hosts import checked_url

USUAL_INTERVAL = 72
AUTO_POINTS = 30


@attrs.frozen(kw_only=True)
class DopamineOptions:
    prm_path: str = option(
        "tanhuajie2001/Robo-Dopamine-GRM-2.0-8B-Preview",
        "The checkpoint: a folder or a Hub id.",
        affects_results=False,
        aliases=("grm_path",),
        metavar="PATH",
    )
    eval_mode: Literal["incremental", "forward", "backward", "fused"] = option(
        "incremental",
        "Compare each sample with the one before, the first or the goal; fused is their mean.",
    )
    frame_interval: int | Literal["auto"] | None = option(
        None,
        f"Frames between samples. Default: {USUAL_INTERVAL}, or fewer in a task with short videos. "
        f"auto aims at {AUTO_POINTS} points for each video.",
        minimum=1,
        metavar="N",
    )
    batch_size: int = option(
        10,
        "Pairs scored at once; with a server, requests in flight.",
        affects_results=False,
        minimum=1,
        maximum=1024,
    )
    goal_fallback: Path | None = option(
        None, "The goal image for rollouts that have none. Default: a blank.", affects_results=False
    )
    keep_cache: bool = option(False, "Keep the sampled frames as PNG files.", affects_results=False)
    dopamine_prompt: str | None = option(
        None,
        "The prompt: a template file, authors or builtin. Default: the checkpoint's prompt.txt, "
        "else authors.",
        affects_results=False,
        metavar="FILE",
    )
    dopamine_max_pixels: int | None = option(
        None, "Shrink larger images to this many pixels. It changes scores.", minimum=1024
    )
    dopamine_dtype: Literal["auto", "bfloat16", "float16", "float32"] = option(
        "auto", "The local model's precision. auto is bfloat16 where the device has it."
    )
    dopamine_url: str | None = option(
        None,
        "Score on this OpenAI-compatible server, such as http://localhost:8000/v1.",
        affects_results=False,
        metavar="URL",
    )
    dopamine_model: str | None = option(
        None,
        "The model's name on the server. Default: --prm-path if served, else the only one.",
        affects_results=False,
        metavar="NAME",
    )
    dopamine_api_key: str | None = option(
        None,
        "The API key of the server at --dopamine-url.",
        affects_results=False,
        secret=True,
        metavar="KEY",
    )
    dopamine_timeout: float = option(
        300.0,
        "How long to wait for the server's reply.",
        affects_results=False,
        minimum=0.001,
        metavar="SECONDS",
    )
    dopamine_retries: int = option(
        2, "How often to retry a request that fails.", affects_results=False, minimum=0
    )

    def __attrs_post_init__(self) -> None:
        # Not field validators, whose messages would repeat a secret.
        key = (self.dopamine_api_key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ValueError("--dopamine-api-key has characters that no key has. Copy it again.")
        if self.dopamine_url:
            checked_url(self.dopamine_url, "--dopamine-url", "PRMJUDGE_DOPAMINE_API_KEY")
