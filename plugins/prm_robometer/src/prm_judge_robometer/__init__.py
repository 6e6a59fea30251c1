"""The `robometer` judge, and a server that speaks RoboMeter's protocol."""

from prm_judge.plugin import Command, Judge, hookimpl
from prm_judge_robometer._judge import RoboMeterJudge
from prm_judge_robometer._options import JudgeOptions, ServerOptions


def _serve(options: ServerOptions) -> None:
    from prm_judge_robometer._server import serve

    serve(options)


@hookimpl
def prmjudge_judges() -> list[Judge]:
    summary = "RoboMeter: scores each frame with the rollout so far, in process or on a server."
    return [Judge("robometer", RoboMeterJudge, options=JudgeOptions, help=summary)]


@hookimpl
def prmjudge_commands() -> list[Command]:
    summary = "Serve a RoboMeter checkpoint over RoboMeter's HTTP protocol."
    return [Command("robometer-server", _serve, options=ServerOptions, help=summary)]
