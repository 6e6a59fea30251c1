"""One benchmark's answer in words."""

from collections.abc import Iterator

from prm_judge.results import NextStep, Run, Verdict
from prm_judge.text import count, listed
from prm_judge_metrics_stats._questions.audit import confusion
from prm_judge_metrics_stats._questions.comparisons import Comparison
from prm_judge_metrics_stats._questions.sequential import Sequential
from prm_judge_metrics_stats._questions.standings import Benchmark
from prm_judge_metrics_stats._questions.verdicts import Answer
from prm_judge_metrics_stats._wording import sentences
from prm_judge_metrics_stats._wording.audit import faults
from prm_judge_metrics_stats._wording.breakdown import time_limit

_WHY_A_LIMIT = "it turns on how long a failure counts, and no failure has a time."
_NO_RATE = "There is no success rate until labels or --success-threshold say what counts as one."


def verdict(answer: Answer, step: NextStep, run: Run) -> Verdict:
    benchmark = answer.benchmark
    said = [warning.code for warning in benchmark.broken.values()][:1]
    if answer.source != "judge":
        said.append("judge_disagrees_with_labels")
    return Verdict(
        benchmark=benchmark.name,
        measure=benchmark.measure,
        leader=answer.leader,
        source=answer.source,
        sentence=_without_answer(answer, run) or _sentence(answer),
        basis=" ".join(_basis(answer)),
        next_step=step,
        policies=tuple(benchmark.standings),
        covers=tuple(said),
    )


def sequential_verdict(found: Sequential, benchmark: Benchmark, step: NextStep) -> Verdict:
    race, names = found.race, [standing.model for standing in benchmark.standings]
    closest = None
    if len(names) > 1 and benchmark.measure == found.measure:
        closest = benchmark.between(*names[:2])
    after = f"after {count(closest.rollouts if closest else race.pairs, 'trial')} each"
    left, leader = listed(race.survivors), found.leader(benchmark)
    in_measure = sentences.in_measure(found.measure)
    if leader:
        sentence = f"Stop: {leader} leads{in_measure}, {after}."
    elif benchmark.needs_a_time_limit and race.state != "continue":
        sentence = f"There is no answer in time to success yet: {_WHY_A_LIMIT}"
    elif race.state == "no_difference":
        margin = sentences.amount(
            found.gauge.seconds if found.measure == "time" else None, found.margin
        )
        sentence = f"Stop: {left} differ by under {margin}{in_measure}, {after}."
    elif found.steering.state == "continue":
        sentence = f"Go on: no answer yet, {after}."
    elif found.labelled and found.unlabelled:
        sentence = f"The labels leave it open, {after}."
    else:
        sentence = f"Stop: the trials have run out with {left} unresolved, {after}."
    if closest:
        sentence += " {} is ahead of {} by {}.".format(*sentences.sides(closest))
    if found.source == "judge":
        sentence = f"Unchecked: {sentence}"
    who = "the judge alone" if found.source == "judge" else "the labels"
    basis = (
        f"Based on {who}, over {count(race.round_size, 'task')}, and valid however often one looks."
    )
    if found.labelled and found.unlabelled:
        basis += (
            f" The interval allows for any outcome of {count(found.unlabelled, 'other rollout')}."
        )
    basis = " ".join([basis, *_of_the_measure(benchmark)])
    if len(race.trials) > 2 and race.beaten_by:
        basis += f" Dropped as beaten: {listed(list(race.beaten_by), 9)}."
    return Verdict(
        benchmark=benchmark.name,
        measure=benchmark.measure,
        leader=leader,
        source=found.source,
        sentence=sentence,
        basis=basis,
        next_step=step,
        policies=tuple(benchmark.standings),
        covers=() if found.source == "judge" else ("judge_disagrees_with_labels",),
    )


def _without_answer(answer: Answer, run: Run) -> str | None:
    """The cause, if there can be no answer."""
    benchmark = answer.benchmark
    if broken := benchmark.broken:
        cause = next(iter(broken.values())).message
        return f"There is no success rate for {listed(list(broken))}. {cause}"
    if answer.is_partial:
        lacking = count(run.unfinished, "rollout") if run.unfinished else "some of its shards"
        return f"There is no answer yet: the run lacks {lacking}."
    if benchmark.needs_a_time_limit:
        return f"There is no answer in time to success yet: {_WHY_A_LIMIT}"
    if row := benchmark.by_the_mix:
        first, second, _ = sentences.sides(row)
        return (
            f"No clear winner. {first} is ahead of {second} only because their trials are spread "
            f"differently over {row.mixed_over}: it is ahead under no single {row.mixed_over}."
        )
    if answer.has_figure:
        return None
    rollouts = benchmark.rollouts
    if vague := _vague(benchmark):
        lacking = "a time" if benchmark.measure == "time" else "a stage or a credit"
        labels = count(vague, "label lacks", "labels lack")
        return (
            f"There is no answer{sentences.in_measure(benchmark.measure)} yet: {labels} {lacking}."
        )
    if abstained := sum(rollout.abstained and not rollout.label for rollout in rollouts):
        return (
            f"There is no answer yet: the judge abstains on {abstained:,} of "
            f"{count(len(rollouts), 'rollout')}."
        )
    known = sum(rollout.success is not None or rollout.is_scored for rollout in rollouts)
    if not known:
        return "There is no answer yet: no rollout has a label or a score of the judge."
    return (
        f"There is no answer yet: only {known:,} of {count(len(rollouts), 'rollout')} "
        f"{'has' if known == 1 else 'have'} a label or a score of the judge."
    )


def _sentence(answer: Answer) -> str:
    if answer.is_opinion:
        opinion = _figure(answer)
        if answer.compared:
            opinion = "{} is ahead of {} in progress by {}.".format(
                *sentences.sides(answer.compared[0])
            )
        wanted = sentences.NAMES[answer.benchmark.wanted]
        return f"The labels so far leave {wanted} open. Unchecked: {opinion}"
    text = " ".join(_comparison(answer) if answer.rivals else [_figure(answer)])
    is_unchecked = not answer.has_labels or (not answer.compared and answer.source == "judge")
    return f"Unchecked: {text}" if is_unchecked else text


def _figure(answer: Answer) -> str:
    model, measure = answer.top.model, answer.benchmark.measure
    figure = sentences.figure(measure, *answer.top.figure(measure))
    return {
        "progress": f"The rollouts of {model} end at a progress of {figure}.",
        "success": f"{model} succeeds in {figure} of its rollouts.",
        "credit": f"{model} earns a credit of {figure}.",
        "time": f"{model} has a mean time to success of {figure}.",
    }[measure]


def _comparison(answer: Answer) -> Iterator[str]:
    measure, policies = answer.benchmark.measure, len(answer.rivals) + 1
    in_measure = sentences.in_measure(measure)
    if answer.beats_all:
        first, second, lead = sentences.sides(min(answer.compared, key=lambda r: abs(r.difference)))
        if policies == 2:
            yield f"{first} leads {second} in {sentences.NAMES[measure]} by {lead}."
        else:
            best = f"{first} is the best of {policies} policies{in_measure}"
            yield f"{best}: it leads {second} by {lead}."
        return
    if answer.open:
        first, second, lead = sentences.sides(row := answer.open[0])
        gap = (
            f"{first} is ahead of {second} by"
            if row.difference
            else f"{first} and {second} are level:"
        )
        doubt = (
            "which the labels so far leave open"
            if _awaits_labels(answer, row)
            else "too close to call"
        )
        yield f"No clear winner{in_measure}. {gap} {lead}, {doubt}."
    else:
        yield _figure(answer)
    if answer.open and (opinion := _judges_opinion(answer, answer.open[0])):
        opening = "Unchecked: by the judge" if answer.has_labels else "By the judge"
        if measure == "progress":
            opening = "Yet rollout by rollout"
        yield f"{opening}, {opinion}."
    if answer.beaten:
        yield f"{answer.top.model} does lead {listed(answer.beaten)}."
    if apart := [model for model, row in answer.rivals.items() if row is None]:
        yield f"It could not be compared with {listed(apart)}."


def _awaits_labels(answer: Answer, row: Comparison) -> bool:
    sides = [answer.benchmark.policies[model] for model in row.pair]
    return answer.has_labels and any(side.unlabelled or side.is_vague.any() for side in sides)


def _judges_opinion(answer: Answer, row: Comparison) -> str | None:
    """None where the labels rule it out."""
    if row.contradicts_judge:
        return None
    if _awaits_labels(answer, row) and (gap := row.judge_difference):
        ahead = row.model_a if gap > 0 else row.model_b
        return f"{ahead} is ahead by {sentences.amount(row.seconds, abs(gap))}"
    found = answer.further
    if found and found.further and found.further.leader:
        is_against = (found.further.chance - 0.5) * row.difference < 0
        return None if is_against else sentences.further(found, found.further, sentences.PROGRESS)
    return None


def _basis(answer: Answer) -> Iterator[str]:
    benchmark = answer.benchmark
    if benchmark.broken:
        return
    policies, rollouts = benchmark.policies.values(), benchmark.rollouts
    labelled = sum(policy.labelled for policy in policies)
    has_judge = any(policy.has_judge for policy in policies)
    if benchmark.measure == "progress":
        lacking = f"There is no {sentences.NAMES[benchmark.wanted]} until labels give it."
        yield "Based on where the judge's curves end."
        yield _NO_RATE if benchmark.wanted == "success" else lacking
    elif not labelled:
        yield "Based on the judge alone." if has_judge else "This run has no judge."
    elif labelled == len(rollouts):
        yield f"Based on the labels of all {count(labelled, 'rollout')}."
    elif answer.source == "corrected":
        drawn = count(sum(int(policy.is_random.sum()) for policy in policies), "random label")
        scores = " and the judge's scores" if has_judge else ""
        yield f"Based on {drawn}{scores}, for {count(len(rollouts), 'rollout')}."
        if any(row and row.is_sample for row in answer.rivals.values()):
            yield "A gap's interval is wider than 95%, to allow for a look after each label."
    else:
        yield f"Based on {count(labelled, 'label')}, for {count(len(rollouts), 'rollout')}."
        if answer.has_figure:
            yield "The intervals allow for any outcome of the others."
    if answer.source != "labels" and answer.has_figure and benchmark.measure != "progress":
        yield from sentences.held_out_accuracy(rollouts, of_stages=benchmark.measure == "credit")
    yield from _of_the_measure(benchmark)
    is_rated = all(policy.has_figure(benchmark.wanted) for policy in policies)
    if not is_rated and (word := benchmark.contest.competitors.only_label):
        yield f"Every label says {word}, so the other outcome may just be unmarked."
    if answer.source != "judge":
        yield from _judge_in_doubt(answer)
    if any(0 < p.failed < len(p.rollouts) and p.unlabelled for p in policies):
        yield "The intervals allow for any outcome of the rollouts that were not judged."
    common = benchmark.common_tasks
    if answer.compared and not common.all():
        yield f"These figures cover the {common.sum()} of {len(common)} tasks that they share."
    apart = [name for name, policy in benchmark.policies.items() if not policy.covers(common)]
    if answer.compared and apart:
        yield f"The figures of {listed(apart)} are for other tasks."


def _judge_in_doubt(answer: Answer) -> Iterator[str]:
    care = "so read its progress figures with care."
    if answer.judges_pick:
        yield f"The judge alone would have picked {answer.judges_pick}, {care}"
    elif wrong := faults(confusion(answer.benchmark.rollouts)):
        yield f"The judge {' and '.join(wrong)}, {care}"
    elif any(row.contradicts_judge for row in answer.benchmark.deciding):
        yield f"The labels contradict the judge, {care}"


def _vague(benchmark: Benchmark) -> int:
    return sum(int(policy.is_vague.sum()) for policy in benchmark.policies.values())


def _of_the_measure(benchmark: Benchmark) -> Iterator[str]:
    if getattr(benchmark.standings[0], benchmark.measure) is None:
        return
    if benchmark.measure == "time":
        yield f"A failure counts as {time_limit(benchmark)}."
    elif any(row.turns_on_limit for row in benchmark.comparisons.get("time", ())):
        yield f"The times don't compare, as a failure counts as {time_limit(benchmark)}."
    if benchmark.measure != "progress" and (vague := _vague(benchmark)):
        lacking = "time" if benchmark.measure == "time" else "stage or credit"
        yield f"The intervals allow for any {lacking} where a label gives none ({vague:,})."
