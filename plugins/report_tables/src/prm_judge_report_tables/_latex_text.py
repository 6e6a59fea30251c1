"""Plain text as LaTeX that prints it."""

import functools
import re
import unicodedata

from prm_judge.text import one_line

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_LAST_LATIN_LETTER = "\u017f"
_LONGEST_NAME, _LONGEST_WORD = 200, 30
_UNBROKEN = re.compile(r"[^\W_]{1,11}[\W_]?|.")


def _greek(name: str) -> str:
    size = "SMALL" if name.islower() else "CAPITAL"
    return unicodedata.lookup(f"GREEK {size} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")


_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        # At the start of a row, these would be read as arguments of the line break before them.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "–": "--",
        "†": r"$\dagger$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "\N{MINUS SIGN}": "$-$",
        # pdfLaTeX knows none of these, and policies have names such as π₀.
        **{_greek(name): f"$\\{name}$" for name in _GREEK.split()},
        **{chr(ord("₀") + digit): rf"\textsubscript{{{digit}}}" for digit in range(10)},
    }
)


def text(value: str) -> str:
    # Two hyphens would be set as a dash.
    pieces = re.split(r"(?<=-)(?=-)", unicodedata.normalize("NFC", one_line(value)))
    return "{}".join(piece.translate(_ESCAPES) for piece in pieces)


def breakable(name: str) -> str:
    """For a narrow box. A name such as pick_the_cup has no space at which a line could end."""
    pieces = (
        r"\allowbreak{}".join(map(text, word if _is_foreign(word) else _UNBROKEN.findall(word)))
        for word in _shortened(name).split()
    )
    return " ".join(pieces)


def prose(sentences: str) -> str:
    words = one_line(sentences).split()
    return " ".join(breakable(word) if len(word) > _LONGEST_WORD else text(word) for word in words)


@functools.lru_cache(maxsize=4096)
def width_of(name: str) -> float:
    """Roughly, in points of small type. A letter of another script may be printed as its code."""
    return sum(
        28 if _is_foreign(letter) else 7.5 if letter.isupper() or letter in "mw_%&" else 4.6
        for letter in _shortened(name)
    )


def comments(source: str, remarks: list[str]) -> str:
    """The top of a file of floats: what `source` needs, and the remarks."""
    lines = [r"Needs \usepackage{booktabs}."]
    if max(source, default="") > _LAST_LATIN_LETTER:
        lines.append("Some names need XeLaTeX or LuaLaTeX, with a font that has their letters.")
    return "".join(f"% {line}\n" for line in [*lines, *map(text, remarks)])


def stand_ins(source: str) -> list[str]:
    """For a preamble: pdfLaTeX is to print the code of a letter that it lacks, rather than stop."""
    if not (letters := sorted(letter for letter in set(source) if not letter.isascii())):
        return []
    return [
        "% pdfLaTeX prints the code of a letter that it lacks. To see the letter, use XeLaTeX or",
        "% LuaLaTeX, with a font that has it.",
        r"\newcommand{\standin}[2]{\ifdefined\DeclareUnicodeCharacter",
        r"  \ifcsname u8:\detokenize{#1}\endcsname\else",
        r"  \DeclareUnicodeCharacter{#2}{{\tiny U+#2}\allowbreak}\fi\fi}",
        *(rf"\standin{{{letter}}}{{{ord(letter):04X}}}" for letter in letters),
    ]


def _is_foreign(word: str) -> bool:
    return max(text(word), default="") > _LAST_LATIN_LETTER


def _shortened(name: str) -> str:
    name = unicodedata.normalize("NFC", one_line(name))
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}..."
