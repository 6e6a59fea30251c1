"""Heavy libraries that only some files need."""

import importlib
from typing import Any

from prm_judge._base.errors import CaseError


def library(module: str, purpose: object) -> Any:
    """Import a module, or raise `CaseError` saying that `purpose` needs it installed."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        raise CaseError(f"{purpose} needs {package}. Run `pip install {package}`.") from None
