"""RoboMeter, with two workers that start together and sign their traces."""

import time

from prm_judge.plugin import Judge, hookimpl
from prm_judge_robometer._judge import RoboMeterJudge
from prm_judge_robometer._options import JudgeOptions


class Paired(RoboMeterJudge):
    cases_at_once = 1

    def on_worker_start(self, context):
        super().on_worker_start(context)
        self.worker = context.index
        (context.run_root / f"loaded{context.index}").touch()
        while len(list(context.run_root.glob("loaded*"))) < 2:
            time.sleep(0.001)

    def assemble(self, *arguments):
        trace = super().assemble(*arguments)
        trace.metadata["worker"] = self.worker
        time.sleep(0.2)  # or a tiny model could finish the run before its partner is dealt a case
        return trace


@hookimpl
def prmjudge_judges():
    return [Judge("paired", Paired, options=JudgeOptions)]
