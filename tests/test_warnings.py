"""Every warning is declared in one list, and the manual's tables come from it.

After changing the list, write the page again with `python -m tests.test_warnings`.
"""

import ast
import re
import tomllib

from tests.support import REPOSITORY

DECLARED = tomllib.loads((REPOSITORY / "warnings.toml").read_text())
PAIR = re.compile(r"\('[a-z]+_[a-z_]+', '[^']{30}")
PAGE = REPOSITORY / "docs" / "warnings.md"
OPENING = """# Warnings

`run_summary.json` lists a run's `warnings`, each with a `code`, a `message`, and the ids and keys
of its `cases`. The terminal and the report show them first. `prmjudge rank` gives the codes of
votes without `votes_`, and other people's plugins may add their own.

This page is made from [one list](../warnings.toml).
"""


def page():
    lines = [OPENING]
    for section, codes in DECLARED.items():
        lines += [f"## {section}\n", "| Code | Meaning |", "|---|---|"]
        lines += [*(f"| `{code}` | {meaning} |" for code, meaning in codes.items()), ""]
    return "\n".join(lines)


def codes_and_texts():
    """The codes that the source gives to a warning, and every text in it."""
    codes, texts = set(), set()
    for top in ("core", "plugins", "libraries"):
        for file in (REPOSITORY / top).rglob("*.py"):
            prefix = "votes_" if file.name == "_ranking.py" else ""
            for node in ast.walk(ast.parse(file.read_text())):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    texts.add(prefix + node.value)
                if isinstance(node, ast.Call) and node.args:
                    name, first = ast.unparse(node.func), node.args[0]
                    is_warning = name in ("Notice", "Notes.warning", "Caveat", "_warning")
                    if is_warning and isinstance(first, ast.Constant):
                        codes.add(prefix + first.value)
                # A code beside its message, to be made into a warning later.
                if isinstance(node, ast.Tuple) and PAIR.match(ast.unparse(node)):
                    codes.add(node.elts[0].value)
    return codes, texts


def test_the_list_has_every_code_and_no_other():
    declared = [code for codes in DECLARED.values() for code in codes]
    given, texts = codes_and_texts()
    assert len(set(declared)) == len(declared) and len(given) > 60
    assert given - set(declared) == set()
    assert set(declared) - texts == set()


def test_the_manual_has_the_list():
    assert PAGE.read_text() == page()


if __name__ == "__main__":
    PAGE.write_text(page())
