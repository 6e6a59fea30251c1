from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import attrs

from prm_judge.plugin import option
from prm_judge.schema import view_name

PROTOCOL_WINDOW = 4
DEFAULT_BATCH_SIZE = 64


def _check_positive(number: float) -> None:
    if number <= 0:
        raise ValueError("must be above 0")


def _check_url(url: str) -> None:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an address such as http://localhost:8000")


@attrs.frozen(kw_only=True)
class ModelOptions:
    """What the judge and the server share. The fingerprint holds what these resolve to."""

    prm_path: str = option(
        "robometer/Robometer-4B",
        "The checkpoint: a folder, or a Hub id with an optional @revision.",
        affects_results=False,
        aliases=("grm_path",),
    )
    robometer_base_model: str | None = option(
        None,
        "The folder or Hub id with the tokenizer. Default: the one that the checkpoint names.",
        affects_results=False,
        metavar="PATH",
    )
    robometer_prompt: str | None = option(
        None,
        "The prompt: a template file, authors or builtin. Default: the checkpoint's prompt.txt, "
        "else authors.",
        affects_results=False,
    )
    robometer_dtype: Literal["float32", "bfloat16", "float16"] | None = option(
        None, "The precision to compute in. Default: the checkpoint's.", affects_results=False
    )
    batch_size: int = option(
        DEFAULT_BATCH_SIZE, "The most windows to score at once.", affects_results=False, minimum=1
    )


@attrs.frozen(kw_only=True)
class ServerOptions(ModelOptions):
    host: str = option("127.0.0.1", "The address to bind. The server has no authentication.")
    port: int = option(8000, "The port; 0 takes a free one.", minimum=0, maximum=65535)
    max_request_mb: int = option(1024, "The largest request to accept, in MiB.", minimum=1)


@attrs.frozen(kw_only=True)
class JudgeOptions(ModelOptions):
    robometer_view: str = option("video", "The view to judge.", validator=view_name)
    robometer_fps: float = option(
        1.0, "Frames sampled for each second of video.", validator=_check_positive
    )
    robometer_use_frame_steps: bool = option(
        True, "Score each frame in a window of its own. Off, all frames form one prompt."
    )
    robometer_window: int = option(PROTOCOL_WINDOW, "Frames in each window.", minimum=2, maximum=64)
    robometer_frame_steps_micro_batch_size: int | None = option(
        None,
        "The most windows to score at once, in place of --batch-size.",
        affects_results=False,
        minimum=1,
    )
    robometer_server_url: str | None = option(
        None,
        "Score on this server, and load no model here.",
        affects_results=False,
        validator=_check_url,
    )
    robometer_timeout_s: float = option(
        1600.0, "Seconds to wait for a reply.", affects_results=False, validator=_check_positive
    )
    robometer_startup_timeout_s: float = option(
        720.0, "Seconds to wait for a server to come up.", affects_results=False, minimum=0
    )
    robometer_auto_start: bool = option(
        False,
        "Start a server for each worker, unless --robometer-server-url answers.",
        affects_results=False,
    )
    robometer_server_host: str = option(
        "127.0.0.1", "The address that a started server binds.", affects_results=False
    )
    robometer_server_port: int = option(
        8000,
        "The port of a started server, plus the worker's index.",
        affects_results=False,
        minimum=1,
        maximum=65535,
    )
    robometer_root: Path | None = option(
        None, "Start RoboMeter's own server, from this checkout.", affects_results=False
    )
    robometer_python: str | None = option(
        None,
        "The interpreter for RoboMeter's own server. Default: this one.",
        affects_results=False,
        metavar="PATH",
    )
    robometer_num_gpus: int = option(
        1, "The num_gpus setting of RoboMeter's own server.", affects_results=False, minimum=1
    )
    robometer_max_workers: int = option(
        1, "The max_workers setting of RoboMeter's own server.", affects_results=False, minimum=1
    )

    def __attrs_post_init__(self) -> None:
        # An alias is recorded as its view, so that either name resumes the run.
        object.__setattr__(self, "robometer_view", view_name(self.robometer_view))
