"""Each leading policy's commonest failure, as a few frames of a typical rollout."""

import base64
import contextlib
import io
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from typing import Any

from PIL import Image

from prm_judge import CaseError, frames
from prm_judge.grouping import grouped
from prm_judge.results import CaseResult, Row, Run
from prm_judge_report_html._links import Source
from prm_judge_report_html._measures import reasons_of

_POLICIES, _FRAMES, _SIZE = 3, 6, (200, 130)


def strips(run: Run, sources: list[dict[str, Source]]) -> list[dict[str, Any]]:
    typical = list(_typical(run, sources))
    pictures = pictures_of(run.results[strip["case"]] for strip in typical)
    return [strip | {"pictures": own} for strip, own in zip(typical, pictures, strict=True) if own]


def pictures_of(results: Iterable[CaseResult]) -> list[list[tuple[dict[str, float], str]]]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(_pictures, results))


def may_show(views: dict[str, Source]) -> bool:
    """Only what the page may play: a run can list any file at all."""
    main = views.get("video", {})
    return "url" in main and "remote" not in main


def _typical(run: Run, sources: list[dict[str, Source]]) -> Iterator[dict[str, Any]]:
    """The one that got a middling way. `by` is what the failures share."""
    reasons = reasons_of(run)
    ways: dict[str, Callable[[CaseResult], str | None]] = {
        "reason": lambda result: reasons.get(result.key),
        "stage": lambda result: result.outcome.stage,
        "outcome": lambda r: "assisted" if r.outcome.is_assisted else r.details.get("failure_kind"),
    }
    failed = [(n, result) for n, result in enumerate(run.results) if result.success is False]
    failures = grouped(failed, lambda one: (one[1].case.benchmark, one[1].case.model))
    for policy in [policy for policy in run.standings if policy in failures][:_POLICIES]:
        options, order = [], _order_of_ties(run, policy)
        for by, way in ways.items():
            groups = grouped([(way(r), n) for n, r in failures[policy] if way(r)], itemgetter(0))
            if names := [name for name in [*order[by], *groups] if name in groups]:
                most = max((groups[name] for name in names), key=len)
                options.append((by, [number for _, number in most]))
        if not options:
            continue
        # A note that was made once is not how a policy most often fails.
        by, commonest = next((one for one in options if len(one[1]) > 1), options[0])
        if shown := [number for number in commonest if may_show(sources[number])]:
            shown.sort(key=lambda number: run.results[number].curve.max(initial=0))
            standing = run.standings[policy]
            is_judges = any(ways[by](r) and not r.label for _, r in failures[policy])
            told = standing.rollouts if by == "outcome" or is_judges else standing.labelled
            unlabelled = 0 if by == "outcome" else sum(not run.results[n].label for n in commonest)
            share = {"count": len(commonest), "of": told, "unlabelled": unlabelled}
            share["of_labelled"] = told < standing.rollouts
            yield {"case": shown[len(shown) // 2], "by": by} | share


def _order_of_ties(run: Run, policy: tuple[str, str]) -> dict[str, list[str]]:
    """A tie goes to the first in the run's own rows, as it does in every other output."""

    def own(rows: Iterable[Row]) -> list[Row]:
        return [row for row in rows if (row["benchmark"], row["model"]) == policy]

    def charted(chart: str) -> list[Row]:
        return own(row for table in run.tables if table.chart == chart for row in table.rows)

    return {
        "reason": [row["reason"] for row in charted("counts")],
        "stage": [row["stage"] for row in charted("funnel")],
        "outcome": [kind for row in own(run.leaderboard) for kind in row.get("failure_kinds", ())],
    }


def _pictures(result: CaseResult) -> list[tuple[dict[str, float], str]]:
    """Each with where it is: at a `point` of the curve or, without one, at a time `t`."""
    with contextlib.suppress(CaseError):
        clip = result.case.clip()
        info = frames.probe(clip)
        end = info.frame_count - 1
        places: list[dict[str, float]]
        if result.trace and result.is_scored:
            last, judged = len(result.curve) - 1, result.trace.frame_indices
            points = _spread(last)
            indices = [judged[point] if judged else point * end // max(last, 1) for point in points]
            places = [{"point": point} for point in points]
        else:
            indices = _spread(end)
            times = info.timestamps(indices)
            places = [{"t": time} for time in times] if times else [{} for _ in indices]
        return list(zip(places, map(_data_url, frames.read_frames(clip, indices)), strict=True))
    return []


def _spread(last: int) -> list[int]:
    return sorted({round(place * last / (_FRAMES - 1)) for place in range(_FRAMES)})


def _data_url(frame: frames.Frame) -> str:
    image = Image.fromarray(frame)
    image.thumbnail(_SIZE)
    image.save(file := io.BytesIO(), "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
