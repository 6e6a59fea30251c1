"""Write the reference's pages of flags and warnings from the code: python -m docs.generate"""

import tomllib
from collections.abc import Iterator
from pathlib import Path

from prm_judge._app.context import RUNNING, Context
from prm_judge._base.options import Option, flag_of, options_of
from prm_judge._cli.parser import described, metavar
from prm_judge._compat.flags import SharedJudgeFlags
from prm_judge.grouping import grouped
from prm_judge.plugin import Command
from prm_judge.text import listed

REFERENCE = Path(__file__).parent / "reference"
WARNINGS: dict[str, dict[str, str]] = tomllib.loads(
    (REFERENCE.parents[1] / "warnings.toml").read_text()
)
_NOTICE = "<!-- Written by `python -m docs.generate`. Change the code, not this page. -->"
_ON_FLAGS = """\
Every flag is also a variable and a Python keyword: `--frame-interval` is `PRMJUDGE_FRAME_INTERVAL`
and `frame_interval`. A switch that is on has a `--no-` form. `prmjudge COMMAND --help-all` lists
all that one command takes."""
_ON_WARNINGS = """\
The terminal and the report show a run's warnings first. In `run_summary.json`, each has a `code`,
a `message` and its rollouts' `cases` and `case_keys`. `prmjudge rank` leaves out the prefix
`votes_`."""


def pages() -> dict[Path, str]:
    return {
        REFERENCE / "flags.md": _page("Commands and flags", _ON_FLAGS, _flags()),
        REFERENCE / "warnings.md": _page("Warnings", _ON_WARNINGS, _warnings()),
    }


def _page(title: str, opening: str, parts: Iterator[str]) -> str:
    return "\n\n".join([f"# {title}", _NOTICE, opening, *filter(None, parts)]) + "\n"


def _warnings() -> Iterator[str]:
    for section, codes in WARNINGS.items():
        yield f"## {section}"
        yield "\n".join(f"- `{code}`: {meaning}" for code, meaning in codes.items())


def _flags() -> Iterator[str]:
    """Each command's own flags, and then the groups that several commands share."""
    context = Context.of({})
    commands = context.registry.all(Command)
    sections = {command.name: list(context.sections(command.uses)) for command in commands}
    shared = [
        section for section in context.sections(RUNNING) if section[1] is not SharedJudgeFlags
    ]
    yield "## Commands"
    for command in commands:
        own = [cls for title, cls in sections[command.name] if title not in dict(sections["run"])]
        also = f" It is also called `{listed(command.aliases)}`." if command.aliases else ""
        yield f"### prmjudge {command.name}"
        yield command.help + also
        yield _list([command.options, *own])
    for title, members in grouped(shared, lambda section: section[0]).items():
        if flags := _list([cls for _, cls in members]):
            needed = {member for member in members if options_of(member[1])}
            takers = [f"`{name}`" for name, own in sections.items() if needed <= set(own)]
            whose = "every command" if len(takers) == len(commands) else ", ".join(takers)
            yield f"## {title.capitalize()}"
            yield "" if title.startswith("judge ") else f"All of these are for {whose}."
            yield flags


def _list(classes: list[type]) -> str:
    first: dict[str, Option] = {}
    for field in (field for cls in classes for field in options_of(cls) if field.spec.help):
        first.setdefault(field.flag, field)
    return "\n".join(f"- {_usage(field)}: {described(field)}" for field in first.values())


def _usage(field: Option) -> str:
    is_bare = field.is_switch or field.spec.positional
    usage = field.flag if is_bare else f"{field.flag} {metavar(field)}"
    return ", ".join(f"`{name}`" for name in (usage, *map(flag_of, field.spec.aliases)))


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
