"""A contract for import-linter: outside a package, nobody uses its underscored names.

Its own contracts see only modules, so `from prm_judge.reviews import _line` would pass them.
"""

import ast
import importlib.util
from pathlib import Path

from importlinter import Contract, ContractCheck, fields, output


def private_uses(source, package):
    """The dotted names under `package` that have a private part, with their line numbers."""
    tree, imported, used = ast.parse(source), {}, []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                imported[alias.asname or alias.name] = prefix + alias.name
                used.append((node.lineno, prefix + alias.name))
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            used.append((node.lineno, f"{imported.get(first, first)}.{rest}"))
    return [
        (line, name)
        for line, name in used
        if name.startswith(f"{package}.")
        and any(part.startswith("_") and not part.endswith("__") for part in name.split("."))
    ]


class PrivateNames(Contract):
    package = fields.StringField()

    def check(self, graph, verbose):
        found = []
        for root in set(self.session_options["root_packages"]) - {self.package}:
            for file in Path(importlib.util.find_spec(root).origin).parent.rglob("*.py"):
                uses = private_uses(file.read_text(), self.package)
                found += [f"{file}:{line}: {name}" for line, name in uses]
        return ContractCheck(kept=not found, metadata={"found": found})

    def render_broken_contract(self, check):
        for line in check.metadata["found"]:
            output.print_error(line)
