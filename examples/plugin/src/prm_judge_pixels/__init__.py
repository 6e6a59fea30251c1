"""An example plugin: a judge that compares pixels with the goal image, and one metric."""

from prm_judge.plugin import Judge, hookimpl
from prm_judge.results import Metric
from prm_judge_pixels.judge import PixelJudge, PixelOptions
from prm_judge_pixels.metric import HALF_TIME


@hookimpl
def prmjudge_judges() -> list[Judge]:
    return [Judge("pixels", PixelJudge, options=PixelOptions, help="Pixel distance to the goal.")]


@hookimpl
def prmjudge_metrics() -> list[Metric]:
    return [HALF_TIME]
