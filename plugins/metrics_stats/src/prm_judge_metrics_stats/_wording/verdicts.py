"""One benchmark's answer in words."""

import shlex
from collections.abc import Iterator

from prm_judge.outcomes import Source
from prm_judge.results import NextStep, Run, Standing, Verdict
from prm_judge.text import count, listed
from prm_judge_metrics_stats._questions.audit import confusion
from prm_judge_metrics_stats._questions.comparisons import Comparison
from prm_judge_metrics_stats._questions.policies import SUCCESS
from prm_judge_metrics_stats._questions.sequential import Sequential
from prm_judge_metrics_stats._questions.standings import Benchmark
from prm_judge_metrics_stats._questions.verdicts import Advice, Answer, overridden
from prm_judge_metrics_stats._wording import sentences
from prm_judge_metrics_stats._wording.audit import faults

_SAID = ("few_labels", "failed_cases_not_compared", "labels_contradict_judge", "order_overridden")
# Once labels decide, these concern only the judge's own rate.
_OVERRULED = ("judge_disagrees_with_labels", "smoothing_hides_success")
_DONE = NextStep(
    "done", "Nothing more is needed. The report has a methods paragraph for your paper."
)


def verdict(answer: Answer, advice: Advice, run: Run, margin: float) -> Verdict:
    sentence, basis = _sentence(answer, run), " ".join(_basis(answer))
    step = _next_step(advice, answer.benchmark, run, margin)
    return _verdict(answer.benchmark, answer.leader, answer.source, sentence, basis, step)


def sequential_verdict(found: Sequential, benchmark: Benchmark, run: Run) -> Verdict:
    race, names = found.race, [standing.model for standing in benchmark.standings]
    after = f"after {count(race.pairs, 'trial')} each"
    left, margin = listed(race.survivors), sentences.points(found.margin)
    sentence = {
        "lead": f"Stop: {found.leader} leads, {after}.",
        "no_difference": f"Stop: {left} differ by under {margin}, {after}.",
        "budget": f"Stop: the trials have run out with {left} unresolved, {after}.",
        "continue": f"Go on: no answer yet, {after}.",
    }[race.state]
    if len(names) > 1 and (closest := benchmark.between(*names[:2])):
        sentence += " {} is ahead of {} by {}.".format(*sentences.sides(closest))
    who = _the_judge(found.labelled) if found.source == "judge" else "the labels"
    basis = (
        f"Based on {who}, over {count(race.round_size, 'task')}, and valid however often one looks."
    )
    if len(race.outcomes) > 2 and race.beaten_by:
        basis += f" Dropped as beaten: {listed(list(race.beaten_by), 9)}."
    return _verdict(benchmark, found.leader, found.source, sentence, basis, _next_trial(found, run))


def _verdict(
    benchmark: Benchmark, leader: str | None, source: Source, text: str, basis: str, step: NextStep
) -> Verdict:
    is_unchecked = source == "judge"
    has_figure = benchmark.standings[0].success is not None
    return Verdict(
        benchmark=benchmark.name,
        leader=leader,
        source=source,
        sentence=f"Unchecked: {text}" if is_unchecked and has_figure else text,
        basis=basis,
        next_step=step,
        policies=tuple(benchmark.standings),
        covers=_SAID if is_unchecked else _OVERRULED + _SAID,
    )


def order_overridden(upper: str, lower: str) -> str:
    return (
        f"{upper} is listed above {lower}, whose overall rate is higher: the order follows the "
        "comparisons, which weigh the shared tasks equally."
    )


def _sentence(answer: Answer, run: Run) -> str:
    top, rivals = answer.top, answer.rivals
    if top.success is None:
        return "There is no answer yet: no rollout has a label or a call of the judge."
    if not rivals:
        return f"{top.model} succeeds in {_rate(top)} of its rollouts."
    compared = [row for row in rivals.values() if row]
    if answer.leader:
        first, second, lead = sentences.sides(min(compared, key=lambda row: abs(row.difference)))
        if len(rivals) == 1:
            return f"{first} leads {second} in success by {lead}."
        return f"{first} is the best of {len(rivals) + 1} policies: it leads {second} by {lead}."
    parts = []
    if level := [row for row in compared if row.leader != top.model]:
        first, second, lead = sentences.sides(level[0])
        gap = f"{first} and {second} are level:"
        if level[0].difference:
            gap = f"{first} is ahead of {second} by"
        parts.append(f"No clear winner. {gap} {lead}, too close to call.")
        parts += _by_progress(answer.benchmark, run, level[0])
    else:
        parts.append(f"{top.model} has the highest success rate, {_rate(top)}.")
    if answer.beaten:
        parts.append(f"{top.model} does lead {listed(answer.beaten)}.")
    if apart := [model for model, row in rivals.items() if row is None]:
        parts.append(f"It could not be compared with {listed(apart)}.")
    return " ".join(parts)


def _by_progress(benchmark: Benchmark, run: Run, success: Comparison) -> list[str]:
    """Progress may tell two policies apart where success can't."""
    for metric in run.metrics:
        row = benchmark.between(success.model_a, success.model_b, metric.name)
        if row and row.further and row.further.leader and not success.contradicts_judge:
            return [f"By the judge, {sentences.further(row, row.further, metric)}."]
    return []


def _basis(answer: Answer) -> Iterator[str]:
    benchmark, source = answer.benchmark, answer.source
    policies, standings = benchmark.policies.values(), benchmark.standings
    rollouts = count(len(benchmark.rollouts), "rollout")
    has_judge = any(policy.has_judge for policy in policies)
    if source == "judge":
        labelled = sum(policy.labelled for policy in policies)
        yield f"Based on {_the_judge(labelled)}." if has_judge else "This run has no judge."
        if checked := [standing.model for standing in standings if standing.source != "judge"]:
            yield f"The figures of {listed(checked)} are checked."
    elif not any(policy.unlabelled for policy in policies):
        yield f"Based on the labels of all {rollouts}."
    else:
        kind = "random label" if all(s.source == "corrected" for s in standings) else "label"
        evidence = count(sum(standing.labelled for standing in standings), kind)
        if has_judge and source == "corrected":
            evidence += " and the judge's scores"
        yield f"Based on {evidence}, for {rollouts}."
    if source != "judge":
        yield from _judge_in_doubt(answer)
    if any(0 < p.failed < len(p.rollouts) and p.unlabelled for p in policies):
        yield "The intervals allow for any outcome of the rollouts that were not judged."
    if pair := overridden(benchmark):
        yield order_overridden(*pair)


def _the_judge(labelled: int) -> str:
    if labelled:
        return f"{count(labelled, 'label')}, and on the judge's calls for the other rollouts"
    return "the judge alone"


def _judge_in_doubt(answer: Answer) -> Iterator[str]:
    care = "so read its progress figures with care."
    if answer.judges_pick:
        yield f"The judge alone would have picked {answer.judges_pick}, {care}"
    elif wrong := faults(confusion(answer.benchmark.rollouts)):
        yield f"The judge {' and '.join(wrong)}, {care}"
    elif any(row.contradicts_judge for row in answer.benchmark.comparisons[SUCCESS]):
        yield f"The labels contradict the judge, {care}"


def _next_step(advice: Advice, benchmark: Benchmark, run: Run, margin: float) -> NextStep:
    root, number = _root_flag(run), advice.count or 0
    labelling = f"`prmjudge report {root} --labels FILE --random-labels`"
    if any(rollout.case.videos for rollout in benchmark.rollouts):
        labelling = f"`prmjudge serve {root}`"
    goal = ""
    if advice.pair:
        names = listed(sorted(advice.pair.pair))
        goal = f"to see a gap of {sentences.points(margin)} between {names}"
    match advice.action:
        case "resume":
            text = f"Judge the rollouts that are missing: run the same command with `{root}`"
            return NextStep("resume", text)
        case "first_labels":
            text = f"Label about {count(number, 'random rollout')}"
            if any(policy.has_judge for policy in benchmark.policies.values()):
                text += " to check the judge"
            return NextStep("label", f"{text}: {labelling}", number)
        case "more_labels":
            text = f"Label about {count(number, 'more rollout')} {goal}: {labelling}"
            return NextStep("label", text, number)
        case "other_labels":
            text = f"Label the other {count(number, 'rollout')} to narrow the intervals"
            return NextStep("label", f"{text}: {labelling}", number)
        case "fit":
            text = f"Teach a better judge from these labels: `prmjudge fit {root} --out my_judge`"
            return NextStep("fit", text)
        case "more_trials":
            text = f"Run about {count(number, 'more trial')} of each {goal}."
            return NextStep("run_trials", text, number)
        case "nothing":
            return _DONE


def _next_trial(found: Sequential, run: Run) -> NextStep:
    if len(found.race.outcomes) < 2:
        return NextStep("run_trials", "Run a second policy.")
    if turn := found.race.turn:
        # Its trials exist already: labels have undone the stop, or it was interrupted.
        if run.params["sequential"]["order"] == "random":
            text = f"Judge more of the trials: run the same command with `{_root_flag(run)}`"
            return NextStep("resume", text)
        trial = "" if turn.trial is None else f", trial {turn.trial}"
        return NextStep("run_trials", f"Run {turn.model} on {turn.task}{trial}.", 1)
    if found.source == "judge":
        unlabelled = len(found.race.used) - found.labelled
        return NextStep("label", "Label every rollout to check this answer.", unlabelled)
    return _DONE


def _root_flag(run: Run) -> str:
    return f"--run-root {shlex.quote(str(run.root))}"


def _rate(standing: Standing) -> str:
    rate, low, high = (
        100 * (end or 0) for end in (standing.success, standing.ci_low, standing.ci_high)
    )
    return f"{rate:.0f}% ({low:.0f} to {high:.0f})"
