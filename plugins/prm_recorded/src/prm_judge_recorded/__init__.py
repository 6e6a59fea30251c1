"""The `recorded` judge: curves that the manifest already holds, or an earlier run."""

from prm_judge.plugin import CaseCheck, CaseLoader, Judge, hookimpl
from prm_judge_recorded._judge import RecordedJudge, RecordedOptions
from prm_judge_recorded._runs import (
    is_run,
    load_run,
    one_judge,
    one_sample,
    settings_of,
    sources_of,
)


@hookimpl
def prmjudge_judges() -> list[Judge]:
    summary = "Precomputed curves, from progress or progress_path."
    return [
        Judge(
            "recorded",
            RecordedJudge,
            options=RecordedOptions,
            help=summary,
            in_process=True,
            reads_instruction=False,
        )
    ]


@hookimpl
def prmjudge_load_cases() -> list[CaseLoader]:
    summary = "A run folder, with its curves and labels."
    return [
        CaseLoader(
            "run", is_run, load_run, settings=settings_of, made_from=sources_of, help=summary
        )
    ]


@hookimpl
def prmjudge_case_checks() -> list[CaseCheck]:
    return [CaseCheck("one judge", screen=one_judge), CaseCheck("one sample", screen=one_sample)]
