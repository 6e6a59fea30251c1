"""A LeRobot dataset on the Hugging Face Hub, as `hf:OWNER/NAME[@REVISION]`."""

import glob
import re
from pathlib import Path

from prm_judge import PrmJudgeError
from prm_judge_cases_folders._cameras import check_choices, choose_views
from prm_judge_cases_folders._lerobot import Dataset
from prm_judge_cases_folders._options import FolderOptions, camera_choices

_SOURCE = re.compile(r"hf:/*(?:datasets/)?(?P<id>[^/@]+/[^/@]+)(?:@(?P<revision>.+))?")


def fetch(source: str, options: FolderOptions) -> tuple[str, Path]:
    """Its name, and its folder in the Hub's cache, which holds only what this run reads."""
    if not (match := _SOURCE.fullmatch(source)):
        raise PrmJudgeError(f"{source} is no dataset id. Write hf:OWNER/NAME[@REVISION].")
    root = _download(match["id"], match["revision"], ["meta/*"])
    if not (root / "meta" / "info.json").is_file():
        raise PrmJudgeError(
            f"{source} is not a LeRobot dataset. Download it with `hf download`, and name the "
            "folder."
        )
    dataset, choices = Dataset(root), camera_choices(options.camera)
    patterns = ["data/*"]  # the tasks and the outcomes are there
    if dataset.cameras:
        check_choices(dataset.cameras, choices)
        cameras = choose_views(dataset.cameras, choices).values()
        patterns += [f"*/{glob.escape(camera)}/*" for camera in cameras]
    if options.scores:
        patterns.append(f"scores/{glob.escape(options.scores.partition(':')[0])}.parquet")
    # The folder is named by its commit, so that a push between the two steps can't mix versions.
    return match["id"].partition("/")[2], _download(match["id"], root.name, patterns)


def _download(name: str, revision: str | None, patterns: list[str]) -> Path:
    import huggingface_hub

    try:
        return Path(
            huggingface_hub.snapshot_download(
                name, repo_type="dataset", revision=revision, allow_patterns=patterns
            )
        )
    except Exception as error:  # its HTTP client's errors differ between versions
        cause = " ".join(str(error).split()[:40])
        raise PrmJudgeError(
            f"Can't fetch the dataset {name}: {cause} Check the id and the network, and for a "
            "private dataset run `hf auth login`."
        ) from None
