"""Choose the folder of a call of `run`, and open it with the records that it already has."""

import contextlib
import datetime
import itertools
import shlex
from pathlib import Path
from typing import Any

from prm_judge._base.errors import PrmJudgeError
from prm_judge._base.options import Settings
from prm_judge._cases.manifest import manifest_line
from prm_judge._cases.options import CaseOptions
from prm_judge._compat import runs as legacy
from prm_judge._runner.options import RunOptions
from prm_judge._store import stored_run
from prm_judge._store.identity import differences
from prm_judge._store.records import Record
from prm_judge._store.stored_run import StoredRun
from prm_judge.files import to_json, write_file
from prm_judge.results import has_own_judge
from prm_judge.schema import EvalCase


def earlier_run(
    options: RunOptions, sources: Settings, judge: str
) -> tuple[Path | None, dict[str, Any]]:
    """The folder that the call names or resumes, and the settings of any run in it."""
    roots = [options.run_root] if options.run_root else []
    if not roots and options.skip_existing:
        roots = sorted(options.output_root.glob("run_*"), reverse=True)
    for root in roots:
        with contextlib.suppress(PrmJudgeError):
            params = stored_run.read_params(root)
            if options.run_root or _is_same_job(params, sources.build(CaseOptions), judge):
                return root, {} if params.get("dry_run") else params
    return options.run_root, {}


def new_root(parent: Path) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    stamp = datetime.datetime.now().strftime("run_%y%m%d_%H%M%S")
    for attempt in itertools.count(1):
        root = parent / (stamp if attempt == 1 else f"{stamp}_{attempt}")
        with contextlib.suppress(FileExistsError):
            root.mkdir()
            break
    return root


def resume(stored: StoredRun, *, any_judge: bool = False) -> StoredRun | None:
    """Give `stored` the records of the run that its folder holds, and return that run. With
    `any_judge`, another judge's scores are dropped instead of refused."""
    if not stored_run.is_run(stored.root):
        return None
    earlier = stored_run.read_run(stored.root)
    stored.records, stored.damage = earlier.records, earlier.damage
    # An edited judge is no reason to refuse: its cases are judged again.
    changes = differences(earlier.params["judge"] | {"code": None}, stored.params["judge"])
    if earlier.is_legacy and not changes:
        changes = legacy.other_weights(earlier.params, stored.params)
    if changes and any_judge:
        stored.records = {
            key: Record(old.case, old.folder, video_digest=old.video_digest)
            for key, old in earlier.records.items()
        }
    elif changes and any(record.finished for record in earlier.records.values()):
        raise PrmJudgeError(
            f"{stored.root} was judged with other settings: {'; '.join(changes)}. "
            "Restore them to resume, or choose a new --run-root."
        )
    return earlier


def keep_arrival_order(stored: StoredRun, earlier: StoredRun | None) -> None:
    """Rollouts that were watched may have stopped at a lucky point, however they are judged."""
    if earlier and earlier.params.get("sequential", {}).get("order") == "arrival":
        stored.params["sequential"] = earlier.params["sequential"]
        places = {case.key: place for place, case in enumerate(earlier.cases)}
        stored.cases.sort(key=lambda case: places.get(case.key, len(places)))


def may_replace_judge(root: Path | None, params: dict[str, Any], given: Path | None) -> bool:
    """Whether the run's judge is its own, or the `given` one. Raises `PrmJudgeError` if it has
    any other."""
    if root is None or params.get("prm", "none") == "none":
        return False
    path = Path(params.get("working_directory") or "", params.get("prm_path") or "")
    if has_own_judge(root, params) or (given and given.resolve() == path.resolve()):
        return True
    same = f"add --prm-path {shlex.quote(str(path))}, or " if params["prm"] == "fitted" else ""
    raise PrmJudgeError(
        f"{root} has the scores of the judge {params['prm']}. To label its rollouts, {same}give "
        "--run-root alone, without sources."
    )


def write_manifest(root: Path, cases: list[EvalCase]) -> Path | None:
    """Never over an existing file, which the user may have edited."""
    content = b"".join(to_json(manifest_line(case)) + b"\n" for case in cases)
    path = root / "cases.jsonl"
    if path.exists():
        return path if path.read_bytes() == content else None
    return write_file(path, content)


def _is_same_job(params: dict[str, Any], options: CaseOptions, judge: str) -> bool:
    manifest = params.get("manifest")
    return (
        tuple([manifest] if isinstance(manifest, str) else manifest or ()) == options.manifest
        and params.get("prm") == judge
        and params.get("shard_index") == options.shard_index
        and not params.get("dry_run")
    )
