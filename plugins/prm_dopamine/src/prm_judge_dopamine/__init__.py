"""The `dopamine` judge: Robo-Dopamine scores pairs of frames, which add up to a curve."""

from prm_judge.plugin import Judge, hookimpl
from prm_judge.prm.base import BasePRMAdapter
from prm_judge_dopamine._options import DopamineOptions


def _build(options: DopamineOptions) -> BasePRMAdapter:
    from prm_judge_dopamine._judge import DopamineJudge

    return DopamineJudge(options)


@hookimpl
def prmjudge_judges() -> list[Judge]:
    summary = "Robo-Dopamine, on this machine or behind an OpenAI-compatible server."
    return [Judge("dopamine", _build, options=DopamineOptions, help=summary)]
