"""What a case's scores depend on beside the judge's settings: its inputs, and the judge's code."""

import ast
from pathlib import Path

from prm_judge.digests import value_digest
from prm_judge.frames import path_digest
from prm_judge.prm.base import CaseInputs


def inputs_digest(task: str, inputs: CaseInputs) -> str:
    clips = [
        (role, path_digest(clip.path), clip.start_frame, clip.end_frame, clip.fps)
        # Only where they are set, so that stored digests still hold.
        + ((clip.key, clip.transform) if clip.key or clip.transform else ())
        for role, clip in sorted(inputs.clips.items())
    ]
    files = [(r, path_digest(p)) for r, p in sorted({**inputs.images, **inputs.files}.items())]
    return value_digest([task, clips, files, inputs.values])


def code_digest(file: Path) -> str:
    """Of a Python file and the neighbours that it imports. Comments and layout don't count."""
    code: dict[Path, str] = {}
    pending = [*file.parent.rglob("*.py")] if file.name == "__init__.py" else [file]
    while pending:
        if (path := pending.pop()) in code or not path.is_file():
            continue
        tree = ast.parse(path.read_bytes())
        code[path] = ast.unparse(tree)
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", None) or alias.name for alias in node.names]
                for top in (file.parent / name.partition(".")[0] for name in names):
                    pending += [top.with_suffix(".py"), *top.glob("*.py")]
    return value_digest(sorted(code.values()))
