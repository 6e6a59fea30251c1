"""The page that splits uncut recordings into trials. All that it stores is words of `--split`."""

import concurrent.futures
import re
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import TypedDict
from urllib.parse import quote

import attrs
import numpy as np
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Route

from prm_judge import CaseError, frames
from prm_judge.digests import file_version, value_digest
from prm_judge.grouping import grouped
from prm_judge.plugin import Setup, Site
from prm_judge.schema import EvalCase
from prm_judge_review._http import Message, action, page, printable, with_causes

_MAX_POLICY, _FEW, _WAIT_SECONDS = 80, 10, 1


class _Part(TypedDict):
    """It lasts until the next starts."""

    start: int
    policy: str | None
    """None keeps the recording's own, and "" leaves the part out."""


def cuts_routes(site: Site, setup: Setup) -> list[BaseRoute]:
    cutter = _Cutter(site, setup)
    answers = (cutter.recordings, cutter.video, cutter.proposal, cutter.confirm)
    return [
        page("cuts", max_policy=_MAX_POLICY),
        *(action(f"/review/cuts/{answer.__name__}", with_causes(answer)) for answer in answers),
        Route("/review/cuts/media/{id}", cutter.media),
    ]


@attrs.frozen
class _Recording:
    case: EvalCase
    ending: str
    """Of its path, as `--split FILE=` takes it."""

    @property
    def path(self) -> Path:
        return self.case.clip().path

    @property
    def length(self) -> int:
        return frames.probe(self.case.clip()).frame_count

    def parts_among(self, cases: Sequence[EvalCase]) -> list[_Part]:
        """`cases` are those that were made of it. What none of them covers is left out."""
        first, length = self.case.clip().start_frame, self.length
        ends = [end - first for case in cases if (end := case.clip().end_frame)]
        is_named = any(case.model != self.case.model for case in cases)
        policies: dict[int, str | None] = {end: "" for end in (0, *ends) if end < length}
        for case in cases:
            policies[case.clip().start_frame - first] = case.model if is_named else None
        return [_Part(start=start, policy=policies[start]) for start in sorted(policies)]

    def word(self, parts: Sequence[_Part]) -> str:
        if [*parts] == [_Part(start=0, policy=None)]:
            return f"{self.ending}=none"
        return f"{self.ending}=cuts:{','.join(map(_written, parts))}"


class _Cutter:
    def __init__(self, site: Site, setup: Setup) -> None:
        self._site, self._setup = site, setup
        self._known: dict[str, _Recording] = {}
        self._slow = _SlowAnswers()
        self._confirming = threading.Lock()

    def recordings(self, _: Message) -> Message:
        return self._slow.get("recordings", self._listing)

    def video(self, message: Message) -> Message:
        """What to play, and the second of that file at which each frame comes."""
        recording = self._recording(message.get("id"))

        def timing() -> Message:
            file, start = self._playable(recording)
            # A copy may have another clock than the recording's, but has the same frames.
            times = frames.probe(file).file_times
            assert times is not None
            own = times[np.abs(times - start).argmin() :][: recording.length]
            return {"url": f"review/cuts/media/{message['id']}", "times": own.round(6).tolist()}

        return self._slow.get(("video", message["id"]), timing)

    def media(self, request: Request) -> Response:
        try:
            file, _ = self._playable(self._recording(request.path_params["id"]))
        except CaseError as error:
            raise HTTPException(404, printable(str(error))) from None
        return FileResponse(file, headers={"Cache-Control": "no-cache"})

    def proposal(self, message: Message) -> Message:
        recording = self._recording(message.get("id"))

        def propose() -> Message:
            cases = self._by_path([f"{recording.ending}=cuts:resets"])[recording.path]
            return {"parts": recording.parts_among(cases)}

        return self._slow.get(("proposal", message["id"]), propose, keep=True)

    def confirm(self, message: Message) -> Message:
        if not isinstance(sent := message.get("parts"), dict):
            raise HTTPException(400, "Send each recording's parts.")
        own = {self._recording(id).ending: (id, _parts(parts)) for id, parts in sent.items()}
        words = [self._recording(id).word(parts) for id, parts in own.values()]
        with self._confirming:
            # The answer takes the place of the command's own flag, so it repeats those words.
            given = self._setup.keywords.get("split") or []
            earlier = [given] if isinstance(given, str) else given
            # The first word that settles a video's trials holds, so these come first.
            kept = [w for w in earlier if not (_is_of_trials(w) and w.rpartition("=")[0] in own)]
            self._setup.answer({"split": [*words, *kept]})
        return {}

    def _listing(self) -> Message:
        self._known = known = self._find()
        current = self._by_path(None)
        listing = []
        for id, recording in known.items():
            cases = current.get(recording.path, [])
            hows = (how for case in cases for how in str(case.metadata.get("split_by")).split())
            stored = recording.parts_among(cases) if any(map(_is_of_trials, hows)) else None
            name, policy = printable(recording.ending), printable(recording.case.model)
            listing.append({"id": id, "name": name, "policy": policy, "stored": stored})
        return {"recordings": listing}

    def _find(self) -> dict[str, _Recording]:
        """By an id that changes with the file. A file of many episodes is cut already."""
        by_path = self._by_path(["none"])
        paths = [path for path, own in by_path.items() if len(own) == 1 and path.exists()]
        if len(paths) > _FEW:  # most are single trials then, and nobody will go through them all
            paths.sort(key=lambda path: path.stat().st_size, reverse=True)
        endings = _endings(by_path)
        return {
            value_digest([printable(str(path)), file_version(path)])[:32]: _Recording(
                by_path[path][0], endings[path]
            )
            for path in paths
        }

    def _by_path(self, words: list[str] | None) -> dict[Path, list[EvalCase]]:
        cases = self._setup.read({} if words is None else {"split": words})
        return grouped((c for c in cases if "video" in c.videos), lambda c: c.videos["video"])

    def _recording(self, id: object) -> _Recording:
        if str(id) not in self._known:  # the page may be older than this server
            self._known = self._find()
        if not (found := self._known.get(str(id))):
            raise HTTPException(404, "That recording has changed or gone. Reload the page.")
        return found

    def _playable(self, recording: _Recording) -> tuple[Path, float]:
        # To turn or crop the picture, the whole recording would have to be encoded again.
        return self._site.playable(attrs.evolve(recording.case.clip(), transform=None))


class _SlowAnswers:
    """Work that may outlast a request. The page asks again for as long as it is `working`."""

    def __init__(self) -> None:
        self._futures: dict[Hashable, concurrent.futures.Future[Message]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, work: Callable[[], Message], *, keep: bool = False) -> Message:
        with self._lock:
            if (future := self._futures.get(key)) is None:
                future = self._futures[key] = concurrent.futures.Future()
                # A pool's thread would hold up the server's exit.
                threading.Thread(target=self._do, args=(work, future), daemon=True).start()
        if not concurrent.futures.wait([future], _WAIT_SECONDS).done:
            return {"working": True}
        if future.exception() or not keep:
            self._futures.pop(key, None)
        return future.result()

    @staticmethod
    def _do(work: Callable[[], Message], future: concurrent.futures.Future[Message]) -> None:
        try:
            future.set_result(work())
        except Exception as error:  # the request that waits for it reports it
            future.set_exception(error)


def _endings(paths: Iterable[Path]) -> dict[Path, str]:
    """Enough of each path to tell it from the others, and with its folder, since a camera gives
    later recordings the same names."""
    parts = {path: path.parts for path in paths}
    uses = Counter(own[-n:] for own in parts.values() for n in range(2, len(own) + 1))
    return {
        path: str(Path(*next((own[-n:] for n in range(2, len(own)) if uses[own[-n:]] == 1), own)))
        for path, own in parts.items()
    }


def _is_of_trials(word: str) -> bool:
    return word.rpartition("=")[2].startswith(("cuts", "none"))


def _written(part: _Part) -> str:
    if part["policy"] is None:
        return str(part["start"])
    name = re.sub(r"[%,=@\x00-\x1f]", lambda sign: quote(sign[0]), part["policy"])
    return f"{part['start']}@{name}"


def _parts(given: object) -> list[_Part]:
    """`--split` checks the frames."""

    def is_part(one: object) -> bool:
        return (
            isinstance(one, dict)
            and type(one.get("start")) is int
            and isinstance(one.get("policy", 0), str | None)
        )

    if not isinstance(given, list) or not all(map(is_part, given)):
        raise HTTPException(400, "Give each part a start and a policy.")
    return [
        _Part(start=one["start"], policy=one["policy"] and printable(one["policy"]))
        for one in given
    ]
