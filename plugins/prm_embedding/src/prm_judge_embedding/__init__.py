"""Judges on a frozen image encoder: the `embedding` baseline, and `fitted`, which `fit` makes."""

from prm_judge.plugin import Command, Judge, Learner, hookimpl
from prm_judge.sessions import LOADING
from prm_judge_embedding._fitted import learner
from prm_judge_embedding._fitted.command import FitOptions, fit
from prm_judge_embedding._fitted.judge import FittedJudge, FittedOptions
from prm_judge_embedding._fitted.summary import render
from prm_judge_embedding._judge import EmbeddingJudge, EmbeddingOptions


@hookimpl
def prmjudge_judges() -> list[Judge]:
    summary = "A CPU baseline that matches frames to reference_videos or a goal_image."
    return [
        Judge("embedding", EmbeddingJudge, options=EmbeddingOptions, help=summary),
        Judge(
            "fitted",
            FittedJudge,
            options=FittedOptions,
            help="The judge that `prmjudge fit` learnt from your labels.",
            defaults={"success_source": "judge"},
            reads_instruction=False,
        ),
    ]


@hookimpl
def prmjudge_learners() -> list[Learner]:
    summary = "Fits a judge on the CPU while you label."
    options = learner.LearnerOptions
    return [Learner("fitted", learner.study, learner.fit, options=options, help=summary)]


@hookimpl
def prmjudge_commands() -> list[Command]:
    summary = "Learn a judge from labelled rollouts, with no GPU."
    return [Command("fit", fit, options=FitOptions, help=summary, uses=LOADING, render=render)]
