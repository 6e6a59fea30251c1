"""Every warning is declared in one list."""

import ast
import re

import pytest

from docs.generate import WARNINGS
from tests.support import REPOSITORY

PAIR = re.compile(r"\('[a-z]+_[a-z_]+', '[^']{30}")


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


@pytest.mark.slow
def test_the_list_has_every_code_and_no_other():
    declared = [code for codes in WARNINGS.values() for code in codes]
    given, texts = codes_and_texts()
    assert len(set(declared)) == len(declared) and len(given) > 60
    assert given - set(declared) == set()
    assert set(declared) - texts == set()
