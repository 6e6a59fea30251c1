"""Where a page finds each view's video: on disk, in a bundle, or at the server."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from prm_judge import CaseError
from prm_judge.results import Run
from prm_judge.schema import Clip
from prm_judge_report_html._media import Playback, playback
from prm_judge_report_html.sharing import redactor

MAX_COPIES = 60
Address = Callable[[Playback], str]
"""Gives a playback's URL, or raises `CaseError`."""
Source = dict[str, Any]


def video_sources(
    run: Run, address: Address, played: Callable[[Clip], Playback] = playback
) -> list[dict[str, Source]]:
    """For each case, each view's `url` and timing, or the `problem` with it."""
    source_of = functools.cache(functools.partial(_source, address=address, played=played))
    cases = [result.case for result in run.results]
    # Episodes of one file go together, so that its frames are listed once.
    for clip in sorted(
        (c for case in cases for c in case.clips.values()), key=lambda c: str(c.path)
    ):
        source_of(clip)
    return [
        {view: source_of(case.clip(view)) for view in case.videos}
        | {view: _remote(url) for view, url in case.remote_videos.items()}
        for case in cases
    ]


def _source(clip: Clip, address: Address, played: Callable[[Clip], Playback]) -> Source:
    try:
        found = played(clip)
        source: Source = {"url": address(found), "fps": found.fps and round(found.fps, 6)}
    except CaseError as error:
        return {"problem": str(error)}
    if found.end is not None:
        source |= {"start": found.start, "end": found.end}
    return source if found.rate == 1 else source | {"rate": found.rate}


def _remote(url: str) -> Source:
    if url.lower().startswith(("http://", "https://")):
        return {"url": url, "remote": True}
    return {"problem": f"A browser can't open {url}."}


def on_disk(folder: Path) -> Address:
    """Link to the videos where they lie. Converting is slow, so only the first few are."""
    copies = 0
    prefixes: dict[str, str] = {}

    def address(found: Playback) -> str:
        nonlocal copies
        if found.needs_copy:
            copies += 1
            if copies > MAX_COPIES:
                raise CaseError(
                    "Browsers can't play this format. `prmjudge serve` converts it when you open "
                    "it, and `prmjudge report --bundle DIR` converts every video."
                )
        parent, name = os.path.split(found.file(folder / "media"))
        if parent not in prefixes:
            prefixes[parent] = quote(os.fsencode(os.path.relpath(parent, folder)))
        return f"{prefixes[parent]}/{quote(os.fsencode(name))}"

    return address


def bundled_sources(run: Run, folder: Path) -> list[dict[str, Source]]:
    """Each episode's pictures are encoded anew, since its file may also hold other episodes, sound
    and tags such as where it was filmed."""
    sources = video_sources(
        run,
        lambda found: f"media/{found.file(folder / 'media').name}",
        lambda clip: Playback(clip, needs_copy=True, fps=playback(clip).fps),
    )
    redacted = redactor(run)
    for source in (source for views in sources for source in views.values()):
        source |= {key: redacted(source[key]) for key in source.keys() & {"url", "problem"}}
    return sources
