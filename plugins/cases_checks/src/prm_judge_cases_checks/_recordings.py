"""Keep faults of the recordings from counting for or against a policy."""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import attrs

from prm_judge import CaseError, PrmJudgeError, frames
from prm_judge.files import map_over_files
from prm_judge.frames import footage_digest
from prm_judge.grouping import grouped
from prm_judge.plugin import LoadedCases
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import Clip, EvalCase, Notice
from prm_judge.text import count, listed
from prm_judge_cases_checks._cache import cached
from prm_judge_cases_checks._faults import Faults, find_faults
from prm_judge_cases_checks._layouts import check_layouts
from prm_judge_cases_checks._splitting import splits_of

_OFF = "If that is mistaken, give --no-check-recordings."
_MESSAGES = {
    "same_recording": "Counted once, as copies of another rollout of the same policy and task: "
    f"{{}}. {_OFF}",
    "equal_trials": "Different trials have the very same video, so they may be copies or a "
    "policy that repeats itself: {}.",
    "black_recording": "Black throughout, which is a fault of the recording, and so left out "
    "unless it has a label: {}. Record again, or choose another view with --camera.",
    "foreign_frames": "Judged without the frames at an end that are blank or lie past a cut, such "
    f"as the next rollout's first: {{}}. {_OFF}",
    "cuts_inside": "Judged as one rollout, though a cut inside suggests several: {}. Give "
    "--split cuts, or --split FILE=cuts:FRAME to say where, or --split none.",
    "frozen_recording": "The picture stands still for over half of the time, so the robot did not "
    "move or the camera froze: {}. Watch before you trust the scores.",
    "length_mismatch": "The video differs in length from what its dataset says, and is judged as "
    "it is: {}. If it was cut short, copy it again.",
}


@attrs.define
class _Seen:
    case: EvalCase
    digest: str | None = None
    frame_count: int = 0
    faults: Faults = Faults()


def screen(cases: list[EvalCase], judge: BasePRMAdapter, cache: Path | None) -> LoadedCases:
    """The cases to judge, without the frames that are not theirs, and what was found."""
    filmed = (case for case in cases if "video" in case.videos)
    # With no judge, copies would still count twice by their labels.
    watched = [case for case in filmed if case.progress is None or shows_video(judge, case)]
    looks = list(map_over_files(lambda case: _look(case, judge, cache), watched, threads=True))
    with_cuts = {seen.case.key for seen in looks if len(seen.faults.cuts) > 1}
    cuts, notices = check_layouts(watched, with_cuts, cache)
    for seen in (seen for seen in looks if seen.case.key in cuts):
        seen.faults = attrs.evolve(seen.faults, cuts=seen.faults.cuts or cuts[seen.case.key])
    found: dict[str, dict[str, str]] = defaultdict(dict)
    changed: dict[str, EvalCase | None] = {}
    for copy, original in _copies([seen for seen in looks if not seen.faults.is_black], cache):
        found["same_recording"][copy.key] = f"{_name(copy)} (of {original.case_id})"
        changed[copy.key] = None
        if None not in (copy.trial, original.trial) and copy.trial != original.trial:
            found["equal_trials"][original.key] = f"{_name(copy)} and {original.case_id}"
    for seen in looks:
        if (key := seen.case.key) not in changed:
            for code, detail in _findings(seen):
                found[code][key] = f"{_name(seen.case)} {detail}".strip()
            unfilmed = dataclasses.replace(seen.case, is_label_only=True)
            changed[key] = unfilmed if seen.faults.is_black else _trimmed(seen)
    if not changed:
        return LoadedCases(cases)
    kept = [one for case in cases if (one := changed.get(case.key, case))]
    faults = [
        Notice(
            code,
            _MESSAGES[code].format(listed(list(named.values()), 5)),
            [key for key in named if (case := changed[key]) and not case.is_label_only],
        )
        for code, named in found.items()
    ]
    if all(case.is_label_only for case in kept):
        raise PrmJudgeError(f"No rollout is left to judge. {faults[0].message} {_OFF}")
    return LoadedCases(kept, warnings=faults + notices)


def shows_video(judge: BasePRMAdapter, case: EvalCase) -> bool:
    """Whether the judge reads the case's main view."""
    try:
        return "video" in judge.case_inputs(case).clips
    except Exception:  # a plugin's code, whose fault the judging reports for this case
        return False


def _look(case: EvalCase, judge: BasePRMAdapter, cache: Path | None) -> _Seen:
    seen = _Seen(case, footage_digest(clip := case.clip()))
    # A case that can't be read gets its own error from the judging.
    with contextlib.suppress(CaseError, OSError):
        if seen.digest and shows_video(judge, case):
            seen.faults = _cached_faults(clip, seen.digest, cache)
            if case.stated_frames or seen.faults.head or seen.faults.tail:
                seen.frame_count = frames.probe(clip).frame_count
    return seen


def _cached_faults(clip: Clip, digest: str, cache: Path | None) -> Faults:
    return cached(Faults, lambda: find_faults(clip), clip, digest, cache)


def _copies(looks: list[_Seen], cache: Path | None) -> Iterator[tuple[EvalCase, EvalCase]]:
    """Each copy with its original. A manifest that names one clip twice means to."""
    alike = grouped(
        (seen for seen in looks if seen.digest),
        lambda s: (s.case.benchmark, s.case.model, s.case.task_name, s.case.task, s.digest),
    )
    for group in (group for group in alike.values() if len(group) > 1):
        # A robot that never moves leaves the same video in each of its trials.
        with contextlib.suppress(CaseError, OSError):
            if _cached_faults(group[0].case.clip(), group[0].digest or "", cache).is_frozen:
                continue
        first: dict[tuple[object, ...], EvalCase] = {}
        for case in (seen.case for seen in group):
            # The quick digest reads only parts of a file.
            views = [
                frames.path_digest(clip.path) if clip.is_whole else footage_digest(clip)
                for clip in map(case.clip, case.videos)
            ]
            original = first.setdefault((case.label, *views), case)
            if original.clip() != case.clip():
                yield case, original


def _findings(seen: _Seen) -> Iterator[tuple[str, str]]:
    faults, stated = seen.faults, seen.case.stated_frames
    if faults.is_black:
        yield "black_recording", ""
        return
    if stated and seen.frame_count not in (0, stated):
        yield "length_mismatch", f"({count(seen.frame_count, 'frame')}, not {stated})"
    if faults.head or faults.tail:
        ends = {"first": faults.head, "last": faults.tail}
        yield "foreign_frames", f"({listed([f'{end} {n}' for end, n in ends.items() if n])})"
    if faults.cuts and "none" not in splits_of(seen.case):
        yield "cuts_inside", f"(at frame {listed(faults.cuts, 6)})"
    if faults.is_frozen:
        yield "frozen_recording", ""


def _trimmed(seen: _Seen) -> EvalCase:
    case, head, tail = seen.case, seen.faults.head, seen.faults.tail
    if not head and not tail:
        return case
    clips = dict(case.clips)
    for view in case.videos:
        with contextlib.suppress(CaseError):
            start, length = (clip := case.clip(view)).start_frame, frames.probe(clip).frame_count
            if length > head + tail:
                clips[view] = attrs.evolve(
                    clip, start_frame=start + head, end_frame=start + length - tail
                )
    left_out = {"frames_left_out": {"first": head, "last": tail}}
    return dataclasses.replace(case, clips=clips, metadata=case.metadata | left_out)


def _name(case: EvalCase) -> str:
    return f"{case.case_id} of {case.model}" if case.model != "default" else case.case_id
