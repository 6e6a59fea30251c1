"""Small runs of recorded curves, whose figures are known."""

import prm_judge
from tests.support import write_jsonl

QUIET = ["no:report_html", "no:report_tables"]


def case(model, number, level, task="stack", **fields):
    """A rollout whose MP and TAIL are `level`."""
    return {
        "case_id": f"{model}-{task}-{number}",
        "model": model,
        "task": task,
        "source_scale": "0_1",
        "progress": [0, level / 4, level / 2, 3 * level / 4, *[level] * 8],
        **fields,
    }


def policy(model, levels, task="stack", *, trials=False, **fields):
    return [
        case(model, i, float(level), task, **({"trial": i} if trials else {}), **fields)
        for i, level in enumerate(levels)
    ]


def judged(folder, cases, plugins=(), **options):
    """The judge calls a success from 0.99 on, unless `success_threshold` is None."""
    options = {"success_threshold": 0.99, **options}
    options = {name: value for name, value in options.items() if value is not None}
    manifest = write_jsonl(folder / "cases.jsonl", cases)
    run = prm_judge.run(
        manifest, prm="recorded", run_root=folder / "run", plugins=[*QUIET, *plugins], **options
    )
    assert not [warning for warning in run.warnings if warning.code == "plugin_failed"]
    return run


def comparison(run, metric, a="a", b="b"):
    [row] = [
        row
        for row in run.summary["comparisons"]
        if (row["metric"], row["model_a"], row["model_b"]) == (metric, a, b)
    ]
    return row


def warning(run, code):
    [found] = [warning for warning in run.warnings if warning.code == code]
    return found


def table(run, name):
    [found] = [table for table in run.tables if table.name == name]
    return found


def metric_plugin(folder):
    """A third party's metrics, which read a case's `seconds`. One never states its unit."""
    path = folder / "timing.py"
    path.write_text(
        "from prm_judge.plugin import hookimpl\n"
        "from prm_judge.results import Metric\n"
        "def seconds(result): return result.case.metadata.get('seconds')\n"
        "@hookimpl\n"
        "def prmjudge_metrics():\n"
        "    return [Metric('TIME', 'Time', 'Seconds.', 'lower', 's', seconds),\n"
        "            Metric('RAW', 'Raw', 'Seconds again.', compute=seconds)]\n"
    )
    return [str(path), "metrics_default", "metrics_stats"]
