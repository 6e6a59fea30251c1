"""A gate's result in words, as Markdown for a pull request, and as JUnit XML."""

from pathlib import Path
from xml.etree import ElementTree

from prm_judge.files import write_file
from prm_judge.results import Row
from prm_judge.text import listed, one_line, root_flag
from prm_judge_markup import markdown_text
from prm_judge_metrics_stats._gate_files import JUNIT, MARKDOWN
from prm_judge_metrics_stats._options import GateOptions
from prm_judge_metrics_stats._wording import sentences


def report_gate(found: Row, options: GateOptions) -> Row:
    """The result with its `lines`, once its files are written."""
    lines = _lines(found, options)
    details = [f"{row['task']}: {_change(row, found)}" for row in found["tasks"]]
    paths = _write_files(
        found["outcome"], lines, details, _table(found), options, found.pop("stamp")
    )
    return found | {"lines": [*lines, *(f"Wrote: {path}" for path in paths)]}


def report_refusal(cause: str, options: GateOptions) -> None:
    """An earlier result must not stand for this call's."""
    lines = ["Refused: the gate gives no answer.", cause]
    _write_files("refused", lines, [], [], options)


def _lines(found: Row, options: GateOptions) -> list[str]:
    new, old, margin = found["new"], found["against"], _amount(found, found["margin"])
    lines = [
        {
            "pass": f"Pass: {new} is not over {margin} worse than {old}.",
            "fail": f"Fail: {new} is over {margin} worse than {old}.",
            "undecided": f"Undecided: {new} may or may not be over {margin} worse than {old}.",
        }[found["outcome"]]
    ]
    source = sentences.going_by(found["source"], found["labels"])
    if found["by_judge"] and found["labels"]:
        source = "By the judge where there is no label, unchecked."
    if found["difference"] is not None:
        lines.append(
            f"Its {sentences.NAMES[found['measure']]} changed by {_change(found, found)}. {source}"
        )
    elif found["outcome"] != "undecided":
        lines.append("The labels show that, whatever the outcomes of the other rollouts.")
    if found["dates"] > 1:
        lines.append(f"The {found['dates']:,} dates of {new} are pooled.")
    by_task = {row["task"]: row for row in found["tasks"]}
    is_time = found["measure"] == "time"
    changes = {task: by_task[task]["difference"] for task in found["fell"]}
    if fell := [
        f"{t} ({c:+.1f})" if is_time else f"{t} ({100 * c:.0f})" for t, c in changes.items()
    ]:
        how = "slowed by more, in seconds" if is_time else "fell by more, in points"
        lines.append(f"Tasks that {how}: {listed(fell, 8)}.")
    if found["not_run"]:
        lines.append(f"{new} did not run {listed(found['not_run'], 8)}, so it can't pass.")
    elif found["outcome"] == "undecided" and found["turns_on_limit"]:
        lines.append("Next: give --time-limit, since it turns on how long a failure counts.")
    elif found["outcome"] == "undecided" and (field := found["mixed_over"]):
        lines.append(f"Next: run both equally often under each {field}, as the gap is of the mix.")
    elif found["outcome"] == "undecided" and found["unlabelled"]:
        lines.append(
            f"Next: label more rollouts with `prmjudge serve {root_flag(options.run_root)}`."
        )
        if not options.trust_judge:
            lines.append("Or give --trust-judge, to let the judge decide what labels leave open.")
        elif not found["by_judge"]:
            lines.append("The judge did not decide: the labels so far don't bear it out.")
    elif found["outcome"] == "undecided" and found["vague"]:
        lines.append(f"Next: {sentences.lacking_detail(found['measure'], found['vague'])}.")
    elif found["outcome"] == "undecided":
        lines.append("Next: run more trials under `prmjudge watch`; `prmjudge plan` says how many.")
    return lines


def _write_files(
    outcome: str,
    lines: list[str],
    details: list[str],
    table: list[str],
    options: GateOptions,
    stamp: str = "",
) -> list[Path]:
    answer, *rest = map(markdown_text, lines)
    markdown = "\n\n".join([f"**{answer}**", *rest, "\n".join(table)]).rstrip() + "\n"
    # A backslash doesn't keep a pull request from notifying @name, but a zero-width space does.
    markdown = markdown.replace("@", "@&#8203;")
    files = {
        options.markdown or options.run_root / MARKDOWN: markdown.encode(),
        options.junit or options.run_root / JUNIT: _junit(outcome, lines, details, options),
    }
    for path, content in files.items():
        # A mistyped --run-root must not become a folder.
        if path.parent != options.run_root or options.run_root.is_dir():
            write_file(path, content + f"\n{stamp}\n".encode() if stamp else content)
    return list(files)


def _table(found: Row) -> list[str]:
    sign = -1 if found["measure"] == "time" else 1
    rows = [
        f"| {markdown_text(row['task'])} | {_change(row, found)} | {row['source']} |"
        for row in sorted(found["tasks"], key=lambda row: sign * (row["difference"] or 0))
    ]
    return [
        f"| Task | Change in {found['measure']} (interval) | By |",
        "| --- | --- | --- |",
        *rows,
    ]


def _junit(outcome: str, lines: list[str], details: list[str], options: GateOptions) -> bytes:
    """One test, since the gate is one decision. As in the exit status, only a pass passes."""
    lines, failures = [*map(one_line, lines)], str(int(outcome != "pass"))
    counts = {"tests": "1", "failures": failures, "skipped": "0", "errors": "0"}
    suite = ElementTree.Element("testsuite", counts, name="prmjudge gate")
    name = one_line(f"{options.new} against {options.against}")
    test = ElementTree.SubElement(suite, "testcase", classname="prmjudge.gate", name=name)
    if outcome != "pass":
        ElementTree.SubElement(test, "failure", message=lines[0]).text = "\n".join(lines)
    ElementTree.SubElement(test, "system-out").text = "\n".join([*lines, *map(one_line, details)])
    content: bytes = ElementTree.tostring(suite, "utf-8", xml_declaration=True)
    return content


def _change(row: Row, found: Row) -> str:
    if row["difference"] is None:
        return "too few outcomes"
    return _amount(found, row["difference"], row["ci_low"], row["ci_high"])


def _amount(found: Row, gap: float, *ends: float) -> str:
    """The gate's result is in seconds already."""
    return sentences.amount(1 if found["measure"] == "time" else None, gap, *ends)
