"""Users' text, made to stay text in Markdown and XML."""

from __future__ import annotations

import html
import re

# An underscore inside a word is never markup, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\d*)([-+](?=[- ]|$)|(?<=\d)[.)](?= |$))")


def markdown_text(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", html.escape(one_line(text), quote=False))
    return _LIST_MARKER.sub(r"\1\\\2", escaped)


def one_line(text: str) -> str:
    """Line breaks and control characters would end a table's row."""
    printable = (
        " " if c < " " or "\x7f" <= c <= "\x9f" or c in "\ufffe\uffff" else c for c in text
    )
    return " ".join("".join(printable).split())
