"""What the raw traces alone have to say."""

from collections import defaultdict

from prm_judge.notices import MIN_POINTS, merged, short_curve_message
from prm_judge.records import Notes
from prm_judge.results import Run
from prm_judge.schema import Notice
from prm_judge.text import count


def trace_notes(run: Run) -> Notes:
    traces = [(rollout, rollout.trace) for rollout in run.scored if rollout.trace is not None]
    own = (Notice(w.code, w.message, (r.key,)) for r, trace in traces for w in trace.warnings)
    usage: dict[str, float] = defaultdict(int)
    for _, trace in traces:
        for name, amount in trace.usage.items():
            usage[name] += amount
    notes = Notes(warnings=merged(own), summary={"usage": dict(usage)} if usage else {})
    if gapped := [(rollout, trace.gaps) for rollout, trace in traces if trace.gaps]:
        missing = sum(len(gaps) for _, gaps in gapped)
        notes += Notes.warning(
            "judge_gaps",
            f"The judge gave no score for {count(missing, 'sample')} in "
            f"{count(len(gapped), 'case')}; their curves skip those points. "
            f"The first cause: {gapped[0][1][0].reason}",
            [rollout for rollout, _ in gapped],
        )
    if short := [(r, t) for r, t in traces if t.frame_indices and len(t.progress) < MIN_POINTS]:
        frames = min((trace.frame_indices or [0])[-1] + 1 for _, trace in short)
        seconds = min((t.timestamps[-1] for _, t in short if t.timestamps), default=0)
        message = short_curve_message(len(short), frames, seconds, run.params)
        notes += Notes.warning("short_curve", message, [rollout for rollout, _ in short])
    return notes
