"""Records to and from JSON values."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import cattrs
from cattrs.gen import make_dict_unstructure_fn, override

T = TypeVar("T")
# Already JSON, and often long: walking them would cost more than the rest of a record.
_PLAIN = (dict[str, Any], list[Any], list[float], list[int], list[str])
_TEXT_OR_MORE = (int | str | None, str | Path | None)


def _new_converter(locate: Callable[[str], Path]) -> cattrs.Converter:
    converter = cattrs.Converter()
    converter.register_structure_hook(Path, lambda text, _: locate(text))
    converter.register_structure_hook_func(_PLAIN.__contains__, _checked)
    converter.register_unstructure_hook_func(_PLAIN.__contains__, lambda value: value)
    # Stored as they were typed: 7 and "7a" are both trials.
    converter.register_structure_hook_func(_TEXT_OR_MORE.__contains__, lambda value, _: value)
    return converter


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind.__origin__):
        raise TypeError(f"not a {kind.__origin__.__name__}")
    return value


_converter = _new_converter(Path)
encode: Callable[[Any], Any] = _converter.unstructure


def stored_as(
    cls: type, *, optional: tuple[str, ...] = (), never: tuple[str, ...] = (), **keys: str
) -> Callable[[Any], dict[str, Any]]:
    """How a class is encoded: `optional` fields are left out at their defaults, and `keys`
    renames fields. Returns its encoder."""
    overrides: dict[str, Any] = {name: override(omit_if_default=True) for name in optional}
    overrides |= {name: override(omit=True) for name in never}
    overrides |= {name: override(rename=key) for name, key in keys.items()}
    return encoded_by(cls, make_dict_unstructure_fn(cls, _converter, **overrides))


def encoded_by(cls: type, encoder: Callable[[Any], T]) -> Callable[[Any], T]:
    _converter.register_unstructure_hook(cls, encoder)
    return encoder


def decode(data: Any, cls: type[T], locate: Callable[[str], Path] = Path) -> T:
    """`locate` turns each stored path into today's. Raises `ValueError`, naming the field."""
    try:
        return _decoder(locate).structure(data, cls)
    except (cattrs.BaseValidationError, TypeError) as error:
        raise ValueError(cattrs.transform_error(error)[0]) from None


_decoder = functools.lru_cache(maxsize=4)(_new_converter)
