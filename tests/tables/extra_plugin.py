"""A third party's metric and tables, which the reporter has never heard of."""

import numpy as np

from prm_judge.plugin import MetricFamily, Stages, hookimpl
from prm_judge.records import Notes
from prm_judge.results import Column, Metric, Table

TITLE = "History: a/b [of a title that is too long for a sheet]"


class Extra(Stages):
    metrics = (Metric("LEN", "Length", "How long.", "lower", "s", lambda r: len(r.curve)),)

    def conclude(self, run):
        columns = [Column("gap", "Gap", "points"), Column("n", "N"), Column("other", "Other")]
        rows = [
            {"gap": 0.125, "n": np.int64(3), "other": ["x", "y"]},
            {"gap": float("nan"), "other": True},
            *[{"n": number} for number in range(60)],
        ]
        tables = [
            Table("one", TITLE, columns, rows, "What it shows.", "Extras"),
            Table("two", TITLE.upper(), columns, [], section="Extras"),
            Table("three", "Cases", [], []),
        ]
        return Notes(tables=tables, findings=["A finding."]) + Notes.warning("extra", "A warning.")


@hookimpl
def prmjudge_metrics():
    return [MetricFamily("extra", lambda _: Extra(), order=1)]
