"""The two data sets whose true progress is known."""

import numpy as np

from tests.support import EXAMPLES, outside_data, read_json, read_jsonl


def _cases(manifest):
    """By id, with absolute paths and only what the judge may need."""
    return {
        row["case_id"]: {
            "case_id": row["case_id"],
            "task": row["task"],
            "video": str(manifest.parent / row["video"]),
            "reference_videos": [str(manifest.parent / path) for path in row["reference_videos"]],
            **{key: row[key] for key in ("model", "label") if key in row},
            **{key: str(manifest.parent / row[key]) for key in ("goal_image",) if key in row},
        }
        for row in read_jsonl(manifest)
    }


def real_cases():
    return _cases(outside_data("data/table/cases.jsonl"))


def simulated_cases():
    return _cases(EXAMPLES / "cases.jsonl")


def real_progress(case_id, frame_indices):
    """Each annotated subtask is an equal share, linear inside."""
    steps = read_json(outside_data(f"data/table/{case_id}/annotated_keyframes.json"))
    edges = [steps[0]["start_frame_id"], *(step["end_frame_id"] for step in steps)]
    return np.interp(frame_indices, edges, np.linspace(0, 1, len(edges)))


def simulated_progress(case_id, frame_indices):
    (row,) = [row for row in read_jsonl(EXAMPLES / "cases.jsonl") if row["case_id"] == case_id]
    return np.array(row["progress"])[frame_indices]


def agreement(trace, true_progress):
    """Pearson's correlation and the mean absolute error, before smoothing."""
    truth = true_progress(trace.case_id, trace.frame_indices)
    return np.corrcoef(trace.progress, truth)[0, 1], np.abs(trace.progress - truth).mean()
