"""Find a judge's weights and prompt, and identify them without importing torch.

A plugin that uses this module depends on huggingface-hub, and on pooch for prompts.
"""

import contextlib
import hashlib
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import attrs

from prm_judge._base.errors import PrmJudgeError, describe
from prm_judge.digests import cache_root, file_digest, value_digest
from prm_judge.files import atomic_path

_MODEL_FILES = ("*.safetensors", "*.json", "*.yaml", "*.txt", "*.jinja", "*.model")
_FETCH_FIRST = "For a machine without internet, run `prmjudge doctor --fetch` on one that has it."
_QUIET_SECONDS = 2
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@.+)?")


@attrs.frozen
class Checkpoint:
    folder: Path
    identity: str
    """`repo@commit` for a Hub model; a hash of the files' content for a folder."""


def resolve_checkpoint(
    path_or_id: str,
    *,
    flag: str = "--prm-path",
    patterns: Sequence[str] = _MODEL_FILES,
    before_download: Callable[[], None] | None = None,
) -> Checkpoint:
    """A local folder, or the files that match `patterns` of a Hub `owner/name[@revision]`.

    `before_download` may raise, as on a machine that could not run the model anyway.
    """
    folder = Path(path_or_id).expanduser()
    if folder.is_dir():
        files = sorted({file for pattern in patterns for file in folder.glob(pattern)})
        digests = [(file.name, _remembered_digest(file)) for file in files if file.is_file()]
        return Checkpoint(folder.absolute(), f"sha256:{value_digest(digests)}")
    if not _HUB_ID.fullmatch(path_or_id):
        raise PrmJudgeError(
            f"{flag} {path_or_id}: no such folder. Give a checkpoint folder or a Hub id."
        )

    from huggingface_hub import snapshot_download, try_to_load_from_cache
    from huggingface_hub.utils.tqdm import tqdm

    bars, started = contextlib.ExitStack(), time.monotonic()

    class BarIfSlow(tqdm):
        """A model that is already downloaded shows no bar."""

        def __init__(self, *arguments: Any, **settings: Any) -> None:
            quiet = {"delay": _QUIET_SECONDS, "leave": False}
            super().__init__(*arguments, **(settings | quiet))  # type: ignore[no-untyped-call]
            bars.callback(self.close)  # the client leaves some open, over what is printed next

        def refresh(self, *arguments: Any, **settings: Any) -> None:
            if time.monotonic() - started >= _QUIET_SECONDS:
                super().refresh(*arguments, **settings)

    repo, _, revision = path_or_id.partition("@")
    if before_download and not try_to_load_from_cache(
        repo, "config.json", revision=revision or None
    ):
        before_download()
    try:
        with bars:
            snapshot = snapshot_download(
                repo, revision=revision or None, allow_patterns=list(patterns), tqdm_class=BarIfSlow
            )
    except Exception as error:  # the client raises its own, its HTTP library's and the system's
        cause = describe(error).splitlines()[0]
        raise PrmJudgeError(
            f"{flag} {path_or_id} is not a folder, and can't be had from the Hugging Face Hub "
            f"({cause}). Check the name, or download the checkpoint and give its folder. "
            f"{_FETCH_FIRST}"
        ) from None
    return Checkpoint(Path(snapshot), f"{repo}@{Path(snapshot).name}")


def _remembered_digest(file: Path) -> str:
    """Hashing gigabytes of weights is slow, so the result is kept until the file changes."""
    status = file.stat()
    if status.st_size < 64 * 2**20:
        return file_digest(file)
    version = (file.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = cache_root() / "digests" / value_digest(version)
    with contextlib.suppress(OSError):
        if len(digest := note.read_text(errors="replace")) == 64:
            return digest
    digest = file_digest(file)
    with contextlib.suppress(OSError), atomic_path(note) as temporary:
        temporary.write_text(digest)
    return digest


@attrs.frozen(kw_only=True)
class AuthorsPrompt:
    """Bytes [start, end) of a pinned file, which is downloaded once and never executed."""

    url: str
    sha256: str
    start: int
    end: int
    task_placeholder: str = "{task}"


@attrs.frozen
class Prompt:
    template: str
    source: str
    """`file`, `checkpoint`, `authors` or `builtin`."""

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.template.encode()).hexdigest()


def resolve_prompt(
    choice: str | None, folder: Path | None, *, authors: AuthorsPrompt, builtin: str, flag: str
) -> Prompt:
    """The flag's choice, else the checkpoint's `prompt.txt`, else the authors' wording."""
    if choice == "builtin":
        return Prompt(builtin, "builtin")
    if choice and choice != "authors":
        return Prompt(_read_template(Path(choice).expanduser(), flag), "file")
    if not choice and folder is not None and (folder / "prompt.txt").is_file():
        return Prompt(_read_template(folder / "prompt.txt", flag), "checkpoint")
    return Prompt(_download(authors, flag), "authors")


def _read_template(path: Path, flag: str) -> str:
    try:
        template = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise PrmJudgeError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise PrmJudgeError(
            f"{flag} {path}: {error.strerror}. Give a template file, `authors` or `builtin`."
        ) from None
    if "{task}" not in template:
        raise PrmJudgeError(f"{path} has no {{task}}. Mark where the task text goes.")
    return template


def _download(authors: AuthorsPrompt, flag: str) -> str:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        file = pooch.retrieve(
            authors.url, authors.sha256, fname=authors.sha256, path=cache_root() / "prompts"
        )
    except (OSError, ValueError) as error:
        cause = "its hash is wrong" if "hash" in str(error) else type(error).__name__
        raise PrmJudgeError(
            f"Can't get the authors' prompt from {authors.url} ({cause}). Give {flag} FILE, put "
            f"a prompt.txt in the checkpoint's folder, or use {flag} builtin, whose different "
            f"wording changes scores. {_FETCH_FIRST}"
        ) from None
    text = Path(file).read_bytes()[authors.start : authors.end].decode()
    return text.replace(authors.task_placeholder, "{task}")


def refuse_adapter(folder: Path) -> None:
    if any(folder.glob("adapter_config.json")) or any(folder.glob("adapter_model.*")):
        raise unmerged_adapter(folder)


def unmerged_adapter(folder: Path) -> PrmJudgeError:
    return PrmJudgeError(
        f"{folder} holds a LoRA adapter that is not merged into its base model. Merge it with "
        "PEFT's merge_and_unload(), save the whole model to a new folder, and give that as "
        "--prm-path."
    )
