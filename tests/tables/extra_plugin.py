"""A third party's metric and tables, which the reporter has never heard of."""

import numpy as np

from prm_judge.plugin import Analyser, MetricFamily, hookimpl
from prm_judge.results import Column, Metric, Table

TITLE = "History: a/b [of a title that is too long for a sheet]"


class Extra(Analyser):
    metrics = (Metric("LEN", "Length", "How long.", "lower", "s", lambda r: len(r.curve)),)

    def summarize(self, run):
        columns = [Column("gap", "Gap", "points"), Column("n", "N"), Column("other", "Other")]
        rows = [
            {"gap": 0.125, "n": np.int64(3), "other": ["x", "y"]},
            {"gap": float("nan"), "other": True},
            *[{"n": number} for number in range(60)],
        ]
        run.tables += [
            Table("one", TITLE, columns, rows, "What it shows.", "Extras"),
            Table("two", TITLE.upper(), columns, [], section="Extras"),
            Table("three", "Cases", [], []),
        ]
        run.findings.append("A finding.")
        run.warn("extra", "A warning.")


@hookimpl
def prmjudge_metrics():
    return [MetricFamily("extra", lambda _: Extra(), order=1)]
