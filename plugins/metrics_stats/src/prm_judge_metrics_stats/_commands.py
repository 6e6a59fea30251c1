"""`compare`, `gate` and `plan`. Their work imports SciPy, so it waits until it is asked for."""

from prm_judge import PrmJudgeError
from prm_judge.files import to_json
from prm_judge.plugin import Command
from prm_judge.results import Row
from prm_judge_metrics_stats._options import CompareOptions, GateOptions, PlanOptions

_STATUS = {"pass": 0, "fail": 3, "undecided": 4}


def _compare(options: CompareOptions) -> Row:
    from prm_judge_metrics_stats._questions.two_runs import compare_runs

    return compare_runs(options)


def _gate(options: GateOptions) -> Row:
    from prm_judge_metrics_stats._questions.gate import gate
    from prm_judge_metrics_stats._wording.gate import report_gate, report_refusal

    try:
        found = gate(options)
    except PrmJudgeError as error:
        report_refusal(str(error), options)
        raise
    return report_gate(found, options)


def _plan(options: PlanOptions) -> Row:
    from prm_judge_metrics_stats._questions.planning import plan
    from prm_judge_metrics_stats._wording.planning import plan_lines

    found = plan(options)
    return found | {"lines": plan_lines(found, options)}


def _render_comparison(found: Row, options: CompareOptions) -> str:
    from prm_judge_metrics_stats._wording.two_runs import comparison_text

    return to_json(found, indent=True).decode() if options.json else comparison_text(found)


def _render(found: Row, options: GateOptions | PlanOptions) -> str:
    return to_json(found, indent=True).decode() if options.json else "\n".join(found["lines"])


COMMANDS = [
    Command(
        "compare",
        _compare,
        options=CompareOptions,
        help="Set two judges' runs of the same rollouts side by side.",
        render=_render_comparison,
    ),
    Command(
        "gate",
        _gate,
        options=GateOptions,
        help="May a new policy be merged? Exits with 0 for pass, 3 for fail, 4 for undecided.",
        render=_render,
        status=lambda found, _: _STATUS[found["outcome"]],
    ),
    Command(
        "plan",
        _plan,
        options=PlanOptions,
        help="Say how many trials and labels a gap will take.",
        render=_render,
    ),
]
