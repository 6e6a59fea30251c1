"""The `embedding` judge: a small CPU baseline, not a trained PRM."""

from prm_judge.plugin import Judge, hookimpl
from prm_judge_embedding._judge import EmbeddingJudge, EmbeddingOptions


@hookimpl
def prmjudge_judges() -> list[Judge]:
    summary = "A CPU baseline that matches frames to reference_videos or a goal_image."
    return [Judge("embedding", EmbeddingJudge, options=EmbeddingOptions, help=summary)]
