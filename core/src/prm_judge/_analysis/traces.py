"""What the raw traces alone have to say."""

from collections import defaultdict

from prm_judge.notices import merged
from prm_judge.records import Notes
from prm_judge.results import Run
from prm_judge.schema import Notice


def trace_notes(run: Run) -> Notes:
    traces = [(rollout, rollout.trace) for rollout in run.scored if rollout.trace is not None]
    own = (Notice(w.code, w.message, (r.key,)) for r, trace in traces for w in trace.warnings)
    usage: dict[str, float] = defaultdict(int)
    for _, trace in traces:
        for name, amount in trace.usage.items():
            usage[name] += amount
    return Notes(warnings=merged(own), summary={"usage": dict(usage)} if usage else {})
