"""A gate's result in words, as Markdown for a pull request, and as JUnit XML."""

from pathlib import Path
from xml.etree import ElementTree

from prm_judge.files import write_file
from prm_judge.results import Row
from prm_judge.text import listed, markdown_text, one_line
from prm_judge_metrics_stats._options import GateOptions
from prm_judge_metrics_stats._wording import sentences


def report_gate(found: Row, options: GateOptions) -> Row:
    """The result with its `lines`, once its files are written."""
    lines = _lines(found)
    paths = _write_files(found | {"lines": lines}, options)
    return found | {"lines": [*lines, *(f"Wrote: {path}" for path in paths)]}


def _lines(found: Row) -> list[str]:
    new, old, margin = found["new"], found["against"], sentences.points(found["margin"])
    lines = [
        {
            "pass": f"Pass: {new} is not over {margin} worse than {old}.",
            "fail": f"Fail: {new} is over {margin} worse than {old}.",
            "undecided": f"Undecided: {new} may or may not be over {margin} worse than {old}.",
        }[found["outcome"]]
    ]
    if found["difference"] is not None:
        change = sentences.points(found["difference"], found["ci_low"], found["ci_high"])
        source = sentences.going_by(found["source"], found["labels"])
        lines.append(f"Its success changed by {change}. {source}")
    by_task = {row["task"]: row for row in found["tasks"]}
    if fell := [f"{task} ({100 * by_task[task]['difference']:.0f})" for task in found["fell"]]:
        lines.append(f"Tasks that fell by more, in points: {listed(fell, 8)}.")
    if found["not_run"]:
        lines.append(f"{new} did not run {listed(found['not_run'], 8)}, so it can't pass.")
    elif found["outcome"] == "undecided":
        lines.append("Next: run more trials; `prmjudge plan` says about how many.")
    return lines


def _write_files(found: Row, options: GateOptions) -> list[Path]:
    files = {
        options.markdown or options.run_root / "gate.md": _markdown(found).encode(),
        options.junit or options.run_root / "gate.xml": _junit(found),
    }
    for path, content in files.items():
        write_file(path, content)
    return list(files)


def _markdown(found: Row) -> str:
    answer, *rest = map(markdown_text, found["lines"])
    rows = [
        f"| {markdown_text(row['task'])} | {_change(row)} | {row['source']} |"
        for row in sorted(found["tasks"], key=lambda row: row["difference"] or 0)
    ]
    table = ["| Task | Change in success (95% range) | By |", "| --- | --- | --- |", *rows]
    return "\n\n".join([f"**{answer}**", *rest, "\n".join(table)]) + "\n"


def _junit(found: Row) -> bytes:
    """One test, since the gate is one decision. Undecided counts as skipped."""
    outcome, lines = found["outcome"], [*map(one_line, found["lines"])]
    counts = {"failures": str(int(outcome == "fail")), "skipped": str(int(outcome == "undecided"))}
    suite = ElementTree.Element("testsuite", counts, name="prmjudge gate", tests="1", errors="0")
    name = one_line(f"{found['new']} against {found['against']}")
    test = ElementTree.SubElement(suite, "testcase", classname="prmjudge.gate", name=name)
    if outcome != "pass":
        tag = "failure" if outcome == "fail" else "skipped"
        ElementTree.SubElement(test, tag, message=lines[0]).text = "\n".join(lines)
    by_task = [one_line(f"{row['task']}: {_change(row)}") for row in found["tasks"]]
    ElementTree.SubElement(test, "system-out").text = "\n".join(lines + by_task)
    content: bytes = ElementTree.tostring(suite, "utf-8", xml_declaration=True)
    return content


def _change(row: Row) -> str:
    if row["difference"] is None:
        return "not judged"
    return sentences.points(row["difference"], row["ci_low"], row["ci_high"])
