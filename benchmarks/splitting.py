"""How often sound recordings are taken for tiles or for trials end to end, and what is found.

    python -m benchmarks.splitting MANIFEST [--only TASK_OR_POLICY ...]

Each main view counts as one rollout from one camera. Then four of one task are tiled
2x2, and joined end to end. Eight at a time also make a simulated uncut recording.
"""

import argparse
import logging
from collections import Counter

import numpy as np

import prm_judge
from prm_judge.frames import probe, thumbnails
from prm_judge.grouping import grouped
from prm_judge_cases_checks._cuts import cuts_among
from prm_judge_cases_checks._resets import starts_among
from prm_judge_cases_checks._tiles import find_grid, some_frames


def measure(cases, tally):
    stills, films = [], []
    for clip in (case.clip() for case in cases):
        stills.append(np.stack(some_frames(clip)))
        films.append(thumbnails(clip, range(probe(clip).frame_count)))
        cuts = cuts_among(films[-1])
        tally["recordings"] += 1
        tally["taken for tiles"] += find_grid(stills[-1]).filled > 1
        tally["with several cuts"] += len(cuts) > 1
        tally["with one cut"] += len(cuts) == 1
    for four in (slice(n, n + 4) for n in range(0, len(cases) - 3, 4)):
        a, b, c, d = stills[four]
        grid = find_grid(np.concatenate([np.concatenate(row, 2) for row in ((a, b), (c, d))], 1))
        cuts = cuts_among([picture for film in films[four] for picture in film])
        tally["fours"] += 1
        tally["grid found"] += (grid.columns, grid.rows) == (2, 2)
        tally["several cuts found"] += len(cuts) > 1
        tally["all cuts exact"] += cuts == np.cumsum([*map(len, films[four])])[:-1].tolist()
    fps, random = probe(cases[0].clip()).fps, np.random.default_rng(0)
    for first in range(0, len(films) - 1, 8):
        for is_reversed in (False, True):
            pictures, spans = uncut(films[first : first + 8], fps, is_reversed, random)
            starts = starts_among(pictures, fps)
            found = sum(any(start in span for start in starts) for span in spans)
            tally["uncut trials"] += len(spans)
            tally["starts found"] += found
            tally["false starts"] += len(starts) - found


def uncut(films, fps, is_reversed, random):
    """A pause, a rollout, a shorter pause or none, and a reset, for each film, under a camera's
    noise. Also returns the frames that count as each one's start: its pause and first second."""

    def lasting(least, most):
        return round(random.uniform(least, most) * fps)

    pictures, spans = [], []
    for film in films:
        if pictures:
            fade = lasting(0.5, 1) if is_reversed else lasting(1.5, 3)
            pictures += [*np.linspace(pictures[-1], film[0], fade + 2)[1:-1]]
        pause = lasting(1, 4)
        spans.append(range(len(pictures), len(pictures) + pause + round(fps) + 1))
        pictures += [film[0]] * pause + film + [film[-1]] * lasting(0, 2)
        pictures += film[::-3] if is_reversed else []
    noisy = np.array(pictures) + random.normal(0, 1, np.shape(pictures))
    return [*noisy.round().clip(0, 255).astype(np.uint8)], spans


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    parser.add_argument("--only", nargs="+", default=[])
    arguments = parser.parse_args()
    logging.disable()
    tally = Counter()
    cases = prm_judge.load_cases(arguments.manifest)
    if arguments.only:
        cases = [case for case in cases if {case.task_name, case.model} & {*arguments.only}]
    for own in grouped(cases, lambda case: case.task_name).values():
        measure(own, tally)
    print(", ".join(f"{name}: {number}" for name, number in tally.items()))


if __name__ == "__main__":
    main()
