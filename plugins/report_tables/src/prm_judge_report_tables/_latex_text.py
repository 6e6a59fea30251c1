"""Plain text as LaTeX that prints it."""

import re
import unicodedata

from prm_judge.text import one_line

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)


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
        # pdfLaTeX knows none of these, and policies have names such as π₀.
        **{_greek(name): f"$\\{name}$" for name in _GREEK.split()},
        **{chr(ord("₀") + digit): rf"\textsubscript{{{digit}}}" for digit in range(10)},
    }
)


def text(value: str) -> str:
    # Two hyphens would be set as a dash.
    pieces = re.split(r"(?<=-)(?=-)", unicodedata.normalize("NFC", one_line(value)))
    return "{}".join(piece.translate(_ESCAPES) for piece in pieces)
