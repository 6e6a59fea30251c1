"""One screen of help for a command that reads and judges rollouts, and so has dozens of flags."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from prm_judge._base.options import Option, options_of
from prm_judge._cli.parser import described, metavar
from prm_judge.plugin import Command, Judge

_EVERYDAY = (
    *("prm", "run_root", "dry_run", "limit", "instruction", "reference_videos"),
    *("labels", "random_labels", "stages", "measure", "success_threshold", "by", "over"),
    *("gpus", "vote", "plugins"),
)
_EXAMPLES = """examples:
  prmjudge run act=eval/act pi0=eval/pi0 --dry-run        check a folder for each policy first
  prmjudge run act=eval/act pi0=eval/pi0                  judge them, and say which is better
  prmjudge run cases.jsonl --prm none --labels mine.csv   no judge: your labels decide"""
_MOST_JUDGE_FLAGS, _WIDTH, _FLAG_WIDTH = 26, 120, 36


def short_help(
    command: Command, sections: Sequence[tuple[str, type]], judge: Judge | None, judges: list[Judge]
) -> Iterator[str]:
    own = options_of(command.options)
    offered = {
        field.name: field
        for _, cls in reversed(sections)
        for field in options_of(cls)
        if field.spec.help
    }
    positional = "".join(f" [{field.flag}...]" for field in own if field.spec.positional)
    yield f"usage: prmjudge {command.name}{positional} [options]\n\n{command.help}\n"
    if command.name == "run":
        yield f"{_EXAMPLES}\n"
    yield "options:"
    everyday = (offered[name] for name in _EVERYDAY if name in offered)
    yield from _lines({field.name: field for field in (*own, *everyday)}.values())
    if judge and (fields := options_of(judge.options)):
        yield f"\njudge {judge.name}:"
        yield from _lines(fields[:_MOST_JUDGE_FLAGS])
    yield ""
    if Judge in command.uses:
        names = ", ".join(sorted(one.name for one in judges))
        yield f"Judges: {names}. `--prm NAME --help` shows one's flags."
    yield "--help-all lists every flag in full."


def _lines(fields: Iterable[Option]) -> Iterator[str]:
    for field in fields:
        is_bare = field.is_switch or field.spec.positional
        flag = field.flag.replace("--", "--no-") if field.default is True else field.flag
        usage = f"  {flag}" if is_bare else f"  {flag} {metavar(field)}"
        text = f"Turn off: {field.spec.help}" if field.default is True else described(field)
        room = _WIDTH - max(len(usage) + 2, _FLAG_WIDTH)
        text = textwrap.shorten(text, max(room, 20), placeholder=" ...")
        yield f"{usage:{_FLAG_WIDTH - 2}}  {text}"
