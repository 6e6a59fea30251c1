"""Whether the map of evidence lies on the object, which its colour gives away in simulation."""

import numpy as np
from scipy import ndimage

import prm_judge
from benchmarks.fitted._fits import examples, fitted, lesson, pictures, trial
from prm_judge_embedding._fitted.evidence import evidence

OBJECTS = {
    "bin-picking": lambda r, g, b: (g > 150) & (r < 90) & (b < 90),
    "pick-place": lambda r, g, b: (r > 45) & (r < 125) & (g < 12) & (b < 12),
    "box-close": lambda r, g, b: (r > 150) & (r - g > 35) & (g > 100) & (g - b > 25),
}
"""The green cube, the dark red puck, and the wooden lid and box."""
AROUND = np.ones((3, 3), bool)


def maps(data, scratch):
    """Fitted on trials 10-16, for the failures of trials 0-9 in which the object can be seen."""
    cases = {case.key: case for case in prm_judge.load_cases(data / "stages/cases.jsonl")}
    print(f"{'':12} Failures Peak at the object (by chance)  Weight on background (its area)")
    for name, (rollouts, _) in examples(data / "stages").items():
        camera, rows = fitted([one for one in rollouts if 10 <= trial(one) < 17])[1]["video"], []
        for one in (one for one in rollouts if trial(one) < 10 and not lesson(one).is_success):
            colours = pictures(cases[one.example.key], ends=True)[-1].astype(int).transpose(2, 0, 1)
            weights = np.array(evidence(one.patches["video"][-1], camera.successes))
            if (thing := cells(OBJECTS[name](*colours), len(weights))).any():
                near = ndimage.binary_dilation(thing, AROUND)
                empty = ~cells(~is_wall_or_table(*colours), len(weights)) & ~thing
                astray = weights[empty].sum() / weights.sum()
                rows.append((near.flat[weights.argmax()], near.mean(), astray, empty.mean()))
        shares = "{:18.0%} ({:.0%}) {:28.0%} ({:.0%})".format(*np.mean(rows, axis=0))
        print(f"{name:12} {len(rows):8} {shares}")


def is_wall_or_table(r, g, b):
    is_grey = np.ptp([r, g, b], axis=0) < 15
    return is_grey | ((r > 70) & (r < 140) & (g > 45) & (r - g < 45) & (g > b))


def cells(pixels, side):
    """Those that hold more than a speck."""
    size = len(pixels) // side
    return ndimage.binary_opening(pixels, AROUND).reshape(side, size, side, size).any(axis=(1, 3))


PARTS = (maps,)
