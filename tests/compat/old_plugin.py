"""A plugin as the first release had them written. It must keep working without an edit."""

import json

import attrs

from prm_judge.plugin import Analyser, Command, MetricFamily, Reporter, hookimpl, option
from prm_judge.results import Column, Metric, Table


@attrs.frozen
class Options:
    spare_scale: float = option(1.0, "Scales the margin.")


class Margin(Analyser):
    def __init__(self, options):
        self.scale = options.spare_scale
        self.metrics = [Metric("SPARE", "Margin", "Peak less threshold.", unit="points")]

    def measure(self, run):
        threshold = run.config["success_threshold"]
        for result in run.scored:
            result.metrics["SPARE"] = self.scale * (result.metrics["MP"] - threshold)
            result.details["seen"] = [result.label, result.verdict, result.success]
            if result.case.metadata.get("void"):
                result.metrics["MP"] = None
        run.config["spare_scale"] = self.scale

    def summarize(self, run):
        for row in (*run.leaderboard, *run.groups, *run.medians):
            row["doubled"] = 2 * row["SPARE"]
        best = run.ranked(run.leaderboard)[0]
        run.findings.append(f"{best['model']} has the most to spare.")
        run.warn("spare", "A scripted warning.", run.scored[:1])
        run.summary["spare"] = {"best": best["model"], "counted": best["counts"]["SPARE"]}
        rows = [{"model": best["model"], "cases": [run.scored[0].key]}]
        run.tables.append(Table("spare", "To spare", [Column("model", "Model")], rows))


class Early(Analyser):
    """Runs before success is decided, and gives a label of its own."""

    def __init__(self, _options):
        pass

    def measure(self, run):
        for result in run.results:
            result.label = result.case.metadata.get("simulator", result.label)


class Strict(Early):
    """Runs after success is decided, and overrules it."""

    def measure(self, run):
        for result in run.scored:
            if result.case.metadata.get("collided"):
                result.success = result.verdict = False
                result.metrics["SR"] = 0.0


class Late(Early):
    """Runs after the statistics, and reads them."""

    def measure(self, run):
        pass

    def summarize(self, run):
        run.summary["late"] = [len(run.summary["comparisons"]), "intervals" in run.leaderboard[0]]


def write(run, _options):
    path = run.files_dir / "spare.json"
    path.write_text(json.dumps({row["model"]: row["doubled"] for row in run.leaderboard}))
    return [path]


@hookimpl
def prmjudge_metrics():
    return [
        MetricFamily("margin", Margin, options=Options),
        MetricFamily("early", Early, order=5),
        MetricFamily("strict", Strict, order=15),
        MetricFamily("late", Late, order=95),
    ]


@hookimpl
def prmjudge_reporters():
    return [Reporter("spare", write)]


@hookimpl
def prmjudge_commands():
    def render(result, _options):
        return f"scale {result}"

    return [Command("spare", lambda options: options.spare_scale, options=Options, render=render)]
