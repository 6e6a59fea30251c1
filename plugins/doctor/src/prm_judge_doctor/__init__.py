"""`prmjudge doctor`: check the machine and the judge before a long run."""

from collections.abc import Iterator

import attrs

from prm_judge.files import to_json
from prm_judge.plugin import Command, Context, hookimpl, option
from prm_judge.sessions import RUNNING, Session
from prm_judge.text import count, listed
from prm_judge_doctor._findings import Check, Diagnosis, Estimate


@attrs.frozen(kw_only=True)
class _DoctorOptions:
    sources: tuple[str, ...] = option(
        (), "The rollouts to test the judge on, as for `run`.", positional=True
    )
    sample: int = option(
        6,
        "How many rollouts to judge. Half of them are made into controls.",
        minimum=1,
        maximum=1000,
    )
    fetch: bool = option(False, "Only download the weights and prompt, for use without internet.")
    json: bool = option(False, "Print JSON for a bug report. It holds no secret.")


def _run(options: _DoctorOptions, context: Context) -> Diagnosis:
    from prm_judge_doctor._examination import Examination

    examination = Examination(Session(context, options.sources))
    return examination.fetch() if options.fetch else examination.examine(options.sample)


def _render(found: Diagnosis, options: _DoctorOptions) -> str:
    if options.json:
        return to_json({"ok": not found.failures, **attrs.asdict(found)}, indent=True).decode()
    return "\n".join(_lines(found, options))


def _lines(found: Diagnosis, options: _DoctorOptions) -> Iterator[str]:
    width = max(len(check.name) for check in (*found.checks, *found.controls))

    def line(check: Check) -> str:
        status = check.status.upper() if check.status == "failed" else check.status
        return f"  {status:8}{check.name:{width}}  {check.detail}"

    yield f"Setup of the judge {found.judge}:"
    yield from map(line, found.checks)
    if found.controls:
        yield "\nControls, made from your rollouts:"
        yield from map(line, found.controls)
    if found.estimate:
        yield f"\n{_estimate(found.estimate)}"
    yield f"\n{_conclusion(found, options)}"


def _estimate(estimate: Estimate) -> str:
    seconds = estimate.seconds
    if seconds < 90:
        duration = f"{max(1, seconds):.0f} s"
    else:
        duration = f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
    text = f"Judging {count(estimate.cases, 'rollout')} should take about {duration} on "
    text += count(estimate.workers, "worker")
    if estimate.prompt_tokens is not None:
        text += f", and {estimate.prompt_tokens:,} prompt tokens"
    if estimate.completion_tokens is not None:
        text += f" and {estimate.completion_tokens:,} reply tokens"
    return f"{text}."


def _conclusion(found: Diagnosis, options: _DoctorOptions) -> str:
    if failures := [check.name for check in found.failures]:
        return f"Not ready: {listed(failures, 4)} failed. Follow the advice above, and check again."
    if options.fetch:
        return (
            "Fetched. On machines without internet, set HF_HUB_OFFLINE=1, and the same HF_HOME "
            "and PRMJUDGE_CACHE_DIR as here."
        )
    if any(check.status == "warning" for check in found.controls):
        return "The judge runs, but not every control could test it. See the warning above."
    if found.controls:
        return (
            "Ready: the judge passes the controls that apply to it. That is needed, but proves no "
            "accuracy: only a comparison with your own labels does."
        )
    if found.checks[-1].status == "skipped":
        return "Ready."
    return "The judge runs. To test it on your rollouts, name them: prmjudge doctor SOURCE."


@hookimpl
def prmjudge_commands() -> list[Command]:
    return [
        Command(
            "doctor",
            _run,
            options=_DoctorOptions,
            help="Check the machine and the judge before a long run.",
            uses=RUNNING,
            render=_render,
            status=lambda found, _options: int(bool(found.failures)),
        )
    ]
