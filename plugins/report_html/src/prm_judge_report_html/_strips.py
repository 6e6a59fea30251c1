"""Each leading policy's commonest failure, as a few frames of a typical rollout."""

import base64
import contextlib
import io
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from PIL import Image

from prm_judge import CaseError, frames
from prm_judge.results import CaseResult, Run
from prm_judge_report_html._links import Source

_POLICIES, _FRAMES, _SIZE = 3, 6, (200, 130)


def strips(run: Run, sources: list[dict[str, Source]]) -> list[dict[str, Any]]:
    typical = list(_typical(run, sources))
    with ThreadPoolExecutor() as pool:
        pictures = pool.map(_pictures, (run.results[strip["case"]] for strip in typical))
    return [strip | {"pictures": own} for strip, own in zip(typical, pictures, strict=True) if own]


def _typical(run: Run, sources: list[dict[str, Source]]) -> Iterator[dict[str, int]]:
    """The one that got a middling way."""
    failures: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, result in enumerate(run.results):
        if kind := result.details.get("failure_kind"):
            failures[result.case.benchmark, result.case.model][kind].append(number)
    for policy in [policy for policy in run.standings if policy in failures][:_POLICIES]:
        commonest = max(failures[policy].values(), key=len)
        # Only what the page may play: a run can list any file at all.
        views = ((number, sources[number].get("video", {})) for number in commonest)
        if shown := [number for number, view in views if "url" in view and "remote" not in view]:
            shown.sort(key=lambda number: run.results[number].curve.max())
            rollouts = run.standings[policy].rollouts
            yield {"case": shown[len(shown) // 2], "count": len(commonest), "of": rollouts}


def _pictures(result: CaseResult) -> list[tuple[int, str]]:
    """Each with the point of the curve that it shows."""
    assert result.trace is not None
    last = len(result.curve) - 1
    points = np.unique(np.linspace(0, last, _FRAMES).round().astype(int)).tolist()
    with contextlib.suppress(CaseError):
        clip, judged = result.case.clip(), result.trace.frame_indices
        end = frames.probe(clip).frame_count - 1
        indices = [judged[point] if judged else point * end // max(last, 1) for point in points]
        return list(zip(points, map(_data_url, frames.read_frames(clip, indices)), strict=True))
    return []


def _data_url(frame: frames.Frame) -> str:
    image = Image.fromarray(frame)
    image.thumbnail(_SIZE)
    image.save(file := io.BytesIO(), "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
