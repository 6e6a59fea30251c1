"""A state-informed judge behind an OpenAI-compatible endpoint."""

from prm_judge.plugin import Judge, hookimpl
from prm_judge.prm.base import BasePRMAdapter
from prm_judge_vlm._options import VlmOptions


def _build(options: VlmOptions) -> BasePRMAdapter:
    from prm_judge_vlm._judge import VlmJudge

    return VlmJudge(options)


@hookimpl
def prmjudge_judges() -> list[Judge]:
    summary = "A vision-language model behind an OpenAI-compatible endpoint, shown the states too."
    return [Judge("vlm", _build, options=VlmOptions, help=summary)]
