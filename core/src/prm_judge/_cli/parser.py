"""An argparse parser made from options classes."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import attrs

from prm_judge._base.errors import PrmJudgeError, did_you_mean
from prm_judge._base.options import Option, choices_of, flag_of, options_of

HELP_FLAGS = ("-h", "--help", "--help-all")
_EPILOG = "Every flag is also a variable: --frame-interval is PRMJUDGE_FRAME_INTERVAL."


class Parser(argparse.ArgumentParser):
    """Keeps values as typed, and only those given: each options class parses its own."""

    def __init__(self, command: str, description: str, sections: Sequence[tuple[str, type]]):
        positionals = [f.flag for _, c in sections for f in options_of(c) if f.spec.positional]
        super().__init__(
            prog=f"prmjudge {command}",
            usage=" ".join(["%(prog)s", *positionals, "[options]"]),
            description=description,
            epilog=_EPILOG,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        self.add_argument("--help-all", action="help", help=argparse.SUPPRESS)
        self._flags: set[str] = set()
        self._takes_paths = bool(positionals)
        groups: dict[str, Any] = {}
        explained = {f.name for _, cls in sections for f in options_of(cls) if f.spec.help}
        for title, cls in sections:
            if title not in groups:
                groups[title] = self.add_argument_group(title)
            for field in options_of(cls):
                if field.spec.help or field.name not in explained:
                    self._add(groups[title], field)

    def given(self, arguments: Sequence[str]) -> dict[str, Any]:
        values, rest = self.parse_known_intermixed_args(arguments)
        if rest:
            word = rest[0].partition("=")[0]
            self.error(f"Unknown argument {word}.{did_you_mean(word, self._flags)}")
        return vars(values)

    def error(self, message: str) -> NoReturn:
        raise PrmJudgeError(f"{message.rstrip('.')}. See `{self.prog} --help`.".replace("?.", "?"))

    def _add(self, group: Any, field: Option) -> None:
        details: dict[str, Any] = {"help": described(field).replace("%", "%%")}
        if field.spec.positional:
            nargs = ("+" if field.default is attrs.NOTHING else "*") if field.is_list else None
            group.add_argument(field.name, nargs=nargs, metavar=field.flag, **details)
            return
        if field.flag in self._flags:  # judges share flags such as --prm-path
            return
        flags = [field.flag, *(f for f in map(flag_of, field.spec.aliases) if f not in self._flags)]
        self._flags.update(flags)
        if field.is_switch:
            self._flags.add(f"--no-{field.flag[2:]}")
            details["action"] = argparse.BooleanOptionalAction
        else:
            details["metavar"] = metavar(field)
            if field.type == tuple[Path, ...] and self._takes_paths:
                details["action"] = "append"  # a further word would be one of those paths
            elif field.is_list:
                details |= {"nargs": "+", "action": "extend"}
        group.add_argument(*flags, dest=field.name, **details)


def peek(arguments: Sequence[str]) -> dict[str, Any]:
    """The flags that decide which other flags exist."""
    parser = Parser("", "", [])
    parser.add_argument("--plugins", nargs="+", action="extend")
    parser.add_argument("--prm")
    parser.add_argument("--executor")
    return vars(parser.parse_known_args([a for a in arguments if a not in HELP_FLAGS])[0])


def metavar(field: Option) -> str:
    if choices := choices_of(field.type):
        return "|".join(choices)
    by_type = {int: "N", float: "X", Path: "PATH"}
    named = next((v for t, v in by_type.items() if field.type in (t, t | None)), None)
    return field.spec.metavar or named or field.name.rpartition("_")[2].upper()


def described(field: Option) -> str:
    default = field.default
    if default is attrs.NOTHING or default is None or default is False or default in ((), ""):
        return field.spec.help
    shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
    return f"{field.spec.help} Default: {'on' if shown is True else shown}."
