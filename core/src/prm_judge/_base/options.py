"""Options classes: one attrs class gives a component's flags, variables and recorded settings."""

import math
import os
import re
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

import attrs

from prm_judge._base.errors import PrmJudgeError, did_you_mean

T = TypeVar("T")

_SPEC = "prm_judge"
_TRUE, _FALSE = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


@attrs.frozen
class OptionSpec:
    help: str = ""
    affects_results: bool = True
    secret: bool = False
    aliases: tuple[str, ...] = ()
    positional: bool = False
    separator: str | None = None
    metavar: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    shared: bool = False


def option(
    default: Any = attrs.NOTHING,
    help: str = "",
    *,
    affects_results: bool = True,
    secret: bool = False,
    aliases: tuple[str, ...] = (),
    positional: bool = False,
    separator: str | None = None,
    metavar: str | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    validator: Callable[[Any], object] | None = None,
    shared: bool = False,
) -> Any:
    """A field of an options class. `frame_interval` becomes `--frame-interval` and
    `PRMJUDGE_FRAME_INTERVAL`.

    Its type may be `bool`, `int`, `float`, `str`, `Path`, a `Literal`, a union of these, or a
    `tuple[X, ...]`, whose flag takes several values and splits them at `separator`.
    A field that `affects_results` is part of the cache key and must match on resume. A `secret`
    is never recorded. `validator` raises `ValueError` with the cause. A `shared` field reads the
    flag of that name which the core or another plugin has.
    """
    spec = OptionSpec(
        help,
        affects_results,
        secret,
        aliases,
        positional,
        separator,
        metavar,
        minimum,
        maximum,
        shared,
    )
    return attrs.field(default=default, metadata={_SPEC: spec, "validator": validator})


def operational(default: Any, help: str, **more: Any) -> Any:
    return option(default, help, affects_results=False, **more)


def pairs(words: Iterable[str]) -> list[tuple[str, str]]:
    """Splits a flag's `NAME=VALUE` words. It also serves as that flag's validator."""
    parts = [[part.strip() for part in word.split("=", 1)] for word in words]
    if not all(len(pair) == 2 and all(pair) for pair in parts):
        raise ValueError("needs a name, then =, then a value")
    return [(name, value) for name, value in parts]


@attrs.frozen
class NoOptions:
    pass


@attrs.frozen
class Option:
    """One field of an options class, with its type resolved."""

    name: str
    type: Any
    default: Any
    spec: OptionSpec
    validator: Callable[[Any], object] | None

    @property
    def flag(self) -> str:
        return self.name.upper() if self.spec.positional else flag_of(self.name)

    @property
    def variable(self) -> str:
        return f"PRMJUDGE_{self.name.upper()}"

    @property
    def is_list(self) -> bool:
        return typing.get_origin(self.type) is tuple

    @property
    def is_switch(self) -> bool:
        return _alternatives(self.type) == [bool]

    def parse(self, value: Any) -> Any:
        """Turn a typed word or a Python value into this option's type. Raises `ValueError`."""
        if self.is_list:
            items = value if isinstance(value, list | tuple) else [] if value is None else [value]
            item_type = typing.get_args(self.type)[0]
            value = tuple(self._parse_one(item, item_type) for item in self._split(items))
        else:
            value = self._parse_one(value, self.type)
        if self.validator is not None and value is not None:
            self.validator(value)
        return value

    def _split(self, items: Iterable[Any]) -> Iterable[Any]:
        for item in items:
            if isinstance(item, str) and self.spec.separator:
                yield from filter(None, map(str.strip, item.split(self.spec.separator)))
            else:
                yield item

    def _parse_one(self, value: Any, kind: Any) -> Any:
        if value is None and type(None) in typing.get_args(kind):
            return None
        for alternative in _alternatives(kind):
            try:
                parsed = _convert(value, alternative)
            except (ValueError, TypeError, OverflowError):
                continue
            if isinstance(parsed, int | float):
                self._check_range(parsed)
            return parsed
        raise ValueError(f"must be {' or '.join(map(_in_words, _alternatives(kind)))}")

    def _check_range(self, number: float) -> None:
        if self.spec.minimum is not None and number < self.spec.minimum:
            raise ValueError(f"must be at least {self.spec.minimum:g}")
        if self.spec.maximum is not None and number > self.spec.maximum:
            raise ValueError(f"must be at most {self.spec.maximum:g}")


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def options_of(cls: type) -> list[Option]:
    options = []
    for field in attrs.fields(attrs.resolve_types(cls)):
        default: Any = field.default
        if isinstance(default, attrs.Factory):  # type: ignore[arg-type]
            default = default.factory()
        spec = field.metadata.get(_SPEC, OptionSpec())
        kind = field.type or (type(default) if isinstance(default, int | float) else str)
        options.append(Option(field.name, kind, default, spec, field.metadata.get("validator")))
    return options


def choices_of(kind: Any) -> list[str]:
    alternatives = _alternatives(kind)
    if all(typing.get_origin(alternative) is Literal for alternative in alternatives):
        return [str(choice) for literal in alternatives for choice in typing.get_args(literal)]
    return []


def _alternatives(kind: Any) -> list[Any]:
    if typing.get_origin(kind) in (typing.Union, types.UnionType):
        return [member for member in typing.get_args(kind) if member is not type(None)]
    return [kind]


def _convert(value: Any, kind: Any) -> Any:
    word = str(value).strip().lower()
    if typing.get_origin(kind) is Literal:
        choices = typing.get_args(kind)
        return choices[[str(choice).lower() for choice in choices].index(word)]
    if kind is bool:
        return (_TRUE + _FALSE).index(word) < len(_TRUE)
    if kind is int:
        return int(word)
    if kind is float:
        if not math.isfinite(float(word)):
            raise ValueError(word)
        return float(word)
    if kind is Path:
        return Path(value).expanduser()
    return str(value) if kind is str else value


def _in_words(kind: Any) -> str:
    if choices := choices_of(kind):
        return " or ".join(choices)
    words = {bool: "true or false", int: "a whole number", float: "a number", Path: "a path"}
    return words.get(kind, "text")


@attrs.frozen
class Settings:
    """Where option values come from: the call, then the environment, then a stored run."""

    given: Mapping[str, Any]
    stored: Mapping[str, Any] = attrs.field(factory=dict)
    unrecorded: frozenset[tuple[type, str]] = frozenset()
    """Options whose name stands for something else in a stored run."""

    def build(self, cls: type[T]) -> T:
        values = {}
        for field in options_of(cls):
            source, value = self._find(field, from_run=(cls, field.name) not in self.unrecorded)
            if value is attrs.NOTHING:
                if field.default is attrs.NOTHING:
                    raise PrmJudgeError(f"{field.flag} is required. {field.spec.help}".strip())
                continue
            try:
                values[field.name] = field.parse(value)
            except ValueError as error:
                shown = " ".join(map(str, value)) if isinstance(value, list) else value
                shown = "" if field.spec.secret else f" {shown}"
                raise PrmJudgeError(f"{source}{shown}: {str(error).rstrip('.')}.") from None
        try:
            return cls(**values)
        except ValueError as error:
            raise PrmJudgeError(str(error.args[0])) from None

    def is_set(self, name: str) -> bool:
        """By the call or the environment."""
        return name in self.given or bool(os.environ.get(f"PRMJUDGE_{name.upper()}", "").strip())

    def record(self, *options: Any) -> dict[str, Any]:
        """What a run stores of these options."""
        return {
            name: value
            for one in options
            for name, value in recorded(one).items()
            if (type(one), name) not in self.unrecorded
        }

    def refuse_unknown(self, classes: Iterable[type]) -> None:
        known = {field.name for cls in classes for field in options_of(cls)}
        for name in self.given.keys() - known:
            raise PrmJudgeError(f"Unknown option {name}.{did_you_mean(name, known)}")

    def _find(self, field: Option, *, from_run: bool) -> tuple[str, Any]:
        if field.name in self.given:
            return field.flag, self.given[field.name]
        if self.is_set(field.name):
            return field.variable, os.environ[field.variable].strip()
        if from_run and field.spec.affects_results and self.stored.get(field.name) is not None:
            return f"the run's stored {field.flag}", self.stored[field.name]
        return field.flag, attrs.NOTHING


def recorded(options: Any, *, results_only: bool = False) -> dict[str, Any]:
    """The settings as JSON values, without secrets or the passwords inside URLs."""
    return {
        field.name: _recordable(getattr(options, field.name))
        for field in options_of(type(options))
        if not field.spec.secret and (field.spec.affects_results or not results_only)
    }


def _recordable(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_recordable(item) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    return _URL_CREDENTIALS.sub("", str(value))
