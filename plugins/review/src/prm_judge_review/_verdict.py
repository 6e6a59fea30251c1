"""The page with the verdict, and the steps that may follow it."""

import io
import zipfile

import attrs
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from prm_judge.plugin import Site
from prm_judge.results import Standing, Verdict
from prm_judge_review._doubts import doubted
from prm_judge_review._http import Message, action, page, with_causes
from prm_judge_review._problems import failures
from prm_judge_review._progress import labels_left, progress

_HEADINGS = {
    "success": "Success",
    "credit": "Credit",
    "time": "Time to success",
    "progress": "Final progress",
}


def verdict_routes(site: Site) -> list[BaseRoute]:
    def tables(_: Request) -> Response:
        disposition = {"Content-Disposition": 'attachment; filename="paper.zip"'}
        return Response(_paper(site), media_type="application/zip", headers=disposition)

    return [
        page("verdict"),
        action("/review/progress", lambda _: progress(site)),
        action("/review/verdict", with_causes(lambda _: _verdicts(site))),
        action("/review/verdict/judge", with_causes(lambda _: _save_judge(site))),
        action("/review/verdict/files", with_causes(lambda _: _write_files(site))),
        Route("/review/paper.zip", tables),
    ]


def _verdicts(site: Site) -> Message:
    if site.setup and not site.setup.is_confirmed:
        return {"is_ready": False}
    run = site.run()
    covered = {code for verdict in run.verdicts for code in verdict.covers}
    return {
        "is_ready": True,
        "is_guided": site.setup is not None,
        "verdicts": [_verdict(one, len(run.verdicts) > 1) for one in run.verdicts],
        "warnings": [warning.message for warning in run.warnings if warning.code not in covered],
        "failures": failures(run),
        "can_label": any(
            r.label is None and r.error is None and r.case.videos for r in run.results
        ),
        "doubted": len(doubted(run)),
        "folder": str(run.root.absolute()),
        "jobs": {name: attrs.asdict(job) for name, job in site.jobs().items()},
        **labels_left(site, run),
    }


def _verdict(verdict: Verdict, is_one_of_many: bool) -> Message:
    measures = [
        measure
        for measure in dict.fromkeys([verdict.measure, "success"])
        if any(policy.figure(measure)[0] is not None for policy in verdict.policies)
    ]
    rows = [
        [one.model, *(_figure(one, m) for m in measures), _labelled(one)]
        for one in verdict.policies
    ]
    # The page has buttons for these.
    has_button = verdict.next_step.kind in ("label", "done")
    return {
        "benchmark": verdict.benchmark if is_one_of_many else "",
        "sentence": verdict.sentence,
        "basis": verdict.basis,
        "table": [
            ["Policy", *(f"{_HEADINGS[m]} (95% interval)" for m in measures), "Labelled"],
            *rows,
        ],
        "next_step": "" if has_button else verdict.next_step.text,
    }


def _labelled(policy: Standing) -> str:
    has_figure = policy.success is not None or policy.progress is not None
    unchecked = ", so by the judge, unchecked" if has_figure and policy.source == "judge" else ""
    return f"{policy.labelled:,} of {policy.rollouts:,}{unchecked}"


def _figure(policy: Standing, measure: str) -> str:
    form = "{:.1f} s" if measure == "time" else "{:.0%}"
    value, low, high = (None if one is None else form.format(one) for one in policy.figure(measure))
    return f"{value} ({low} to {high})" if value and low and high else value or "unknown"


def _save_judge(site: Site) -> Message:
    judge = site.jobs().get("judge")
    if not site.setup or not judge or judge.state != "done":
        raise HTTPException(409, "The judge is not up to date with the labels yet. Try again soon.")
    return {"command": site.setup.save_judge()}


def _write_files(site: Site) -> Message:
    site.write_files()
    if not (folder := site.run().root / "paper").is_dir():
        raise HTTPException(404, "The run has no tables yet. Write them with `prmjudge report`.")
    return {"folder": str(folder.absolute())}


def _paper(site: Site) -> bytes:
    folder, content = site.run().root / "paper", io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        # A run may come from someone else, and a link may lead anywhere.
        for path in () if folder.is_symlink() else sorted(folder.glob("[!.]*")):
            if path.is_file() and not path.is_symlink():
                archive.write(path, f"paper/{path.name}")
    return content.getvalue()
