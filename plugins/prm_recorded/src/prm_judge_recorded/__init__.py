"""The `recorded` judge: curves that the manifest already holds."""

from prm_judge.plugin import Judge, hookimpl
from prm_judge_recorded._judge import RecordedJudge, RecordedOptions


@hookimpl
def prmjudge_judges() -> list[Judge]:
    summary = "Precomputed curves, from progress or progress_path."
    return [
        Judge("recorded", RecordedJudge, options=RecordedOptions, help=summary, in_process=True)
    ]
