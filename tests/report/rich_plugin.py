"""A judge that uses every optional part of a trace, and a family with a metric and a table."""

from prm_judge import frames
from prm_judge.plugin import MetricFamily, Stages, hookimpl
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.records import Notes
from prm_judge.results import Column, Metric, Table
from prm_judge.schema import Gap, ProgressTrace


class RichJudge(BasePRMAdapter):
    uses_gpu = False

    def predict(self, case, output_dir):
        indices = [index for index in range(0, 300, 15) if index != 150]
        progress = [index / 300 for index in indices]
        return ProgressTrace(
            case.case_id,
            progress,
            frames.probe(case.clip()).timestamps(indices),
            frame_indices=indices,
            success_probs=[value**2 for value in progress],
            reasons=[f"{case.task} at frame {index}" for index in indices],
            gaps=[Gap(150, f"refused: {case.task}", 5.0)],
            metadata={"curves": {"backward": [None, *progress[1:]], "no curve": "text"}},
        )


class Effort(Stages):
    metrics = (Metric("WORK", "Work done", "Joules spent.", "lower", "J", lambda _: 12.5),)

    def conclude(self, run):
        last = run.scored[-1]
        columns = [Column("task", "Task"), Column("gap", "Gap", "points"), Column("none", "None")]
        rows = [{"task": last.case.task, "gap": -0.125, "none": None, "cases": [last.key]}]
        table = Table("effort", last.case.task, columns, rows, section="Energy")
        notes = Notes(tables=[table], findings=[f"Found: {last.case.task}"])
        return notes + Notes.warning("odd", f"Odd: {last.case.task}", [last])


@hookimpl
def prmjudge_metrics():
    return [MetricFamily("effort", lambda _: Effort())]
