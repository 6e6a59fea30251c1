"""The pages on which reviewers label and vote, blind to the policy and to the judge."""

from collections.abc import Sequence
from typing import Any

import attrs

from prm_judge.plugin import MetricFamily, Routes, Site, hookimpl, option
from prm_judge_review._agreement import Agreement


@attrs.frozen(kw_only=True)
class _Options:
    vote: bool = option(False, "Also offer blind votes between policies, at /vote.")


@hookimpl
def prmjudge_routes() -> list[Routes]:
    summary = "Blind pages for labels and votes."
    return [Routes("review", _build, options=_Options, help=summary, pages=_pages)]


def _pages(options: _Options) -> Sequence[str]:
    return ("label", "vote", "verdict") if options.vote else ("label", "verdict")


def _build(site: Site, options: _Options) -> Sequence[Any]:
    from prm_judge_review._routes import review_routes

    return review_routes(site, vote=options.vote)


@hookimpl
def prmjudge_metrics() -> list[MetricFamily]:
    summary = "How well the reviewers agree, and where they differ."
    return [MetricFamily("reviewers", lambda _: Agreement(), help=summary, order=0, always=True)]
