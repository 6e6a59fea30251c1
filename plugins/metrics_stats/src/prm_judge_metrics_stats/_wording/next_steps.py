"""What to do next, in words."""

import math
import shlex
import statistics

from prm_judge.results import NextStep, Run
from prm_judge.schema import UNNAMED
from prm_judge.text import count, listed, root_flag
from prm_judge_metrics_stats._questions.sequential import Sequential
from prm_judge_metrics_stats._questions.standings import Benchmark
from prm_judge_metrics_stats._questions.verdicts import Advice
from prm_judge_metrics_stats._wording import sentences

_DONE = NextStep(
    "done", "Nothing more is needed. The run's folder `paper` has the tables and the methods."
)
_SECONDS_TO_ANSWER, _USUAL_VIDEO_SECONDS = 3, 10
_ROLLOUTS_LOOKED_AT = 500
_MENDS = {
    "overwritten_trials": "Run the trials again, with each one's number in its video's name.",
    "equal_trials": "Remove the files that are copies. If they are true trials, give "
    "`--no-check-recordings`.",
    "pooled_runs": "Say what the evaluations are: `--replicate evaluation` if they repeat one "
    "policy, or `--over evaluation` if they are checkpoints.",
}


def next_step(advice: Advice, benchmark: Benchmark, run: Run) -> NextStep:
    root, number = root_flag(run.root), advice.count or 0
    match advice.action:
        case "mend":
            return NextStep("mend", _MENDS[next(iter(benchmark.broken.values())).code])
        case "resume":
            return _resuming(run)
        case "label":
            return _labelling(number, run)
        case "time_limit":
            return _asking_for_a_limit(run)
        case "even_mix":
            field = advice.pair and advice.pair.mixed_over
            text = f"Compare them under each {field}, or run both equally often under each."
            return NextStep("mend", text)
        case "detail":
            return _detailing(number, benchmark, run)
        case "fit":
            text = f"Teach a better judge from these labels: `prmjudge fit {root} --out my_judge`"
            return NextStep("fit", text)
        case "adapt":
            judge = shlex.quote(str(run.params["prm_path"]))
            command = f"`prmjudge fit {root} --prm-path {judge} --out {judge}`"
            if not number:
                return NextStep("fit", f"Add these labels to the judge: {command}")
            text = (
                f"Label {count(number, 'rollout')}, or until you have both outcomes: `prmjudge "
                f"serve {root}`. Then add them to the judge: {command}"
            )
            return NextStep("label", text, number)
        case "run_tasks":
            model, tasks = max(benchmark.missing_tasks.items(), key=lambda item: len(item[1]))
            return NextStep("run_trials", f"Run {model} on {listed(tasks)}, which it lacks.")
        case "more_trials":
            if advice.pair is None:
                text = f"Run at least {count(number, 'more trial')}: so few say little."
                return NextStep("run_trials", text, number)
            goal, margin = "the gap", benchmark.contest.margin
            if abs(advice.pair.difference) < margin:
                goal = f"a gap of {sentences.amount(benchmark.seconds, margin)}"
            text = (
                f"Run about {count(number, 'more trial')} of each, which would probably show "
                f"{goal} between {listed(sorted(advice.pair.pair))}. Meanwhile, give the same "
                f"flags and `{root}` to `prmjudge watch`, which says when you may stop."
            )
            return NextStep("run_trials", text, number)
        case "nothing":
            return _DONE


def next_trial(found: Sequential, benchmark: Benchmark, run: Run) -> NextStep:
    steering = found.steering
    if len(steering.trials) < 2:
        return NextStep("run_trials", "Run a second policy.")
    if benchmark.needs_a_time_limit and steering.state != "continue":
        return _asking_for_a_limit(run)
    is_settled = found.leader(benchmark) or found.race.state == "no_difference"
    if is_settled and found.source != "judge":
        return _DONE
    unlabelled = sum(result.label is None and result.error is None for result in run.results)
    # Its trials exist already: labels have undone the stop, or it was interrupted.
    is_on_disk = run.params["sequential"]["order"] == "random"
    is_running = steering.state == "continue"
    if unlabelled and (not is_running or not run.scored or (is_on_disk and found.labelled)):
        return _labelling(unlabelled, run)
    vague = sum(int(policy.is_vague.sum()) for policy in benchmark.policies.values())
    if not is_running:
        return _detailing(vague, benchmark, run) if vague else _DONE
    if is_on_disk:
        text = f"Judge more of the trials: run the same command with `{root_flag(run.root)}`"
        return NextStep("resume", text)
    if (turn := steering.turn) is None:
        return NextStep("run_trials", "Run the first trial of each policy.", 1)
    task = "" if turn.task == UNNAMED else f" on {turn.task}"
    trial = "" if turn.trial is None else f", trial {turn.trial}"
    return NextStep("run_trials", f"Run {turn.model}{task}{trial}.", 1)


def _asking_for_a_limit(run: Run) -> NextStep:
    command = f"prmjudge report {root_flag(run.root)} --time-limit SECONDS"
    return NextStep("mend", f"Say how long a trial could take: `{command}`")


def _detailing(number: int, benchmark: Benchmark, run: Run) -> NextStep:
    """For labels that don't say enough for the measure."""
    root, wanted = root_flag(run.root), benchmark.wanted
    text = sentences.lacking_detail(wanted, number).capitalize()
    how = "fill in the source, and run the same command"
    if any(rollout.case.videos for rollout in benchmark.rollouts):
        how = f"`prmjudge serve {root}`"
    plain = f"To let success decide: `prmjudge report {root} --measure success`"
    return NextStep("label", f"{text}: {how}. {plain}", number)


def _resuming(run: Run) -> NextStep:
    if run.missing_shards:
        merge = f"prmjudge merge {shlex.quote(str(run.root))} SHARDS --run-root NEW"
        text = f"Merge this run with shards {listed(run.missing_shards, 9)}: `{merge}`"
        return NextStep("resume", text)
    mend = "Mend what stopped the rollouts that failed, then judge them"
    if run.unfinished:
        mend = "Judge the rollouts that are missing"
    return NextStep("resume", f"{mend}: run the same command with `{root_flag(run.root)}`")


def _labelling(number: int, run: Run) -> NextStep:
    offered = [result for result in run.results if result.error is None]
    which, flags = f"about {count(number, 'random rollout')}", " --random-labels"
    if number == len(offered):
        which, flags = f"all {count(number, 'rollout')}", ""
    elif number == sum(result.label is None for result in offered):
        which, flags = f"the other {count(number, 'rollout')}", ""
    root = root_flag(run.root)
    how = f"`prmjudge serve {root}`"
    if not any(result.case.videos for result in offered):
        report = f"prmjudge report {root} --labels FILE{flags}"
        columns = ["case_id", "stage" if run.rubrics else "label"]
        if run.params.get("measure") == "time":
            columns.append("time_to_success")
        how = f"list their {listed(columns)} in a CSV, then `{report}`"
    clocks = (result.trace.timestamps for result in offered[:_ROLLOUTS_LOOKED_AT] if result.trace)
    lengths = [clock[-1] - clock[0] for clock in clocks if clock] or [_USUAL_VIDEO_SECONDS]
    seconds = number * (statistics.median(lengths) + _SECONDS_TO_ANSWER)
    text = f"Label {which}, which takes about {count(math.ceil(seconds / 60), 'minute')}: {how}"
    return NextStep("label", text, number, seconds)
