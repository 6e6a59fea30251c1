"""Heavy libraries that only some files need."""

from __future__ import annotations

import importlib
from typing import Any

from prm_judge._base.errors import CaseError


def library(module: str, purpose: object) -> Any:
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        raise CaseError(f"{purpose} needs {package}. Run `pip install {package}`.") from None
