"""The fitted judge's accuracy, what its labels are worth, and its speed.

    python -m benchmarks.fitted DATA [PART ...]

DATA holds the folders `stages`, `cube`, `metaworld` and `franka`, each with its `cases.jsonl`.
Features are kept in the usual cache.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.fitted import accuracy, costs, encoder, evidence, groups

modules = (accuracy, evidence, groups, encoder, costs)
parts = {part.__name__: part for module in modules for part in module.PARTS}
for name in sys.argv[2:] or parts:
    with tempfile.TemporaryDirectory() as scratch:
        parts[name](Path(sys.argv[1]).absolute(), Path(scratch))
