"""`--prm none`: a run of labels alone."""

from pathlib import Path

from prm_judge.plugin import Judge
from prm_judge.prm.base import BasePRMAdapter, CaseInputs
from prm_judge.schema import EvalCase, ProgressTrace


class _Nobody(BasePRMAdapter):
    def case_inputs(self, case: EvalCase) -> CaseInputs:
        return CaseInputs()

    def predict(self, case: EvalCase, output_dir: Path) -> ProgressTrace:
        raise NotImplementedError("the runner asks it nothing")


NO_JUDGE = Judge(
    "none",
    lambda _options: _Nobody(),
    help="No judge: the labels alone decide.",
    in_process=True,
    reads_instruction=False,
)
