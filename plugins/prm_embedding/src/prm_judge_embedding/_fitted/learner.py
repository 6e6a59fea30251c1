"""The fit that `prmjudge serve` repeats while people label."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

import prm_judge
from prm_judge import CaseError
from prm_judge.plugin import option
from prm_judge.prm.checkpoint import resolve_checkpoint
from prm_judge.schema import EvalCase
from prm_judge_embedding._fitted.command import NothingFitted
from prm_judge_embedding._fitted.features import CacheOptions, FeatureReader, samples
from prm_judge_embedding._fitted.summary import in_brief
from prm_judge_embedding._pixels import DEFAULT_ENCODER, ENCODER_FILES

# The cache holds the features of about 850 clips, and would drop the first of any more.
_MOST_STUDIED = 250


@attrs.frozen(kw_only=True)
class LearnerOptions:
    encoder: str | None = option(
        None, f"A DINOv2 checkpoint: a folder, or a Hugging Face id. Default: {DEFAULT_ENCODER}."
    )


def study(cases: Sequence[EvalCase], options: LearnerOptions) -> Iterator[None]:
    name = options.encoder or DEFAULT_ENCODER
    checkpoint = resolve_checkpoint(name, flag="--encoder", patterns=ENCODER_FILES)
    reader = FeatureReader(checkpoint, CacheOptions())
    for case in cases[:_MOST_STUDIED]:
        with contextlib.suppress(CaseError):  # the judging names it
            for clip in map(case.clip, case.videos):
                reader.read(clip, samples(clip))
        yield


def fit(root: Path, folder: Path, earlier: Path | None, options: LearnerOptions) -> str | None:
    try:
        result = prm_judge.fit(run_root=root, out=folder, prm_path=earlier, encoder=options.encoder)
    except NothingFitted:
        return None
    if result.replaced:  # the run has all of its labels
        shutil.rmtree(result.replaced)
    return in_brief(result)
