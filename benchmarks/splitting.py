"""How often sound recordings are taken for tiles or for trials end to end, and what is found.

    python -m benchmarks.splitting MANIFEST

Each main view counts as one rollout from one camera. Then four of one task are tiled
2x2, and joined end to end.
"""

import argparse
import logging
from collections import Counter

import numpy as np

import prm_judge
from prm_judge.frames import probe, thumbnails
from prm_judge.grouping import grouped
from prm_judge_cases_checks._cuts import cuts_among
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    arguments = parser.parse_args()
    logging.disable()
    tally = Counter()
    cases = prm_judge.load_cases(arguments.manifest)
    for own in grouped(cases, lambda case: case.task_name).values():
        measure(own, tally)
    print(", ".join(f"{name}: {number}" for name, number in tally.items()))


if __name__ == "__main__":
    main()
