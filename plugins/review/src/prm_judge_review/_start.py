"""The first page: what was understood of the sources, and what only the user can say."""

import io
from collections.abc import Callable, Sequence
from urllib.parse import urlencode

from PIL import Image
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from prm_judge import CaseError, frames
from prm_judge.grouping import grouped
from prm_judge.plugin import Setup, Site
from prm_judge.results import CaseResult, Run
from prm_judge.reviews import label_files
from prm_judge.schema import UNNAMED
from prm_judge.text import count
from prm_judge_review._http import Message, action, page, printable, with_causes
from prm_judge_review._problems import failures
from prm_judge_review._stages import save_rubric

_MOST_PICTURES = 12
_FEW_VIDEOS = 6
_PICTURE_SIZE = (320, 240)
_MAX_INSTRUCTION = 500
_ANSWERS = {"path_pattern": "which names are policies", "split": "how to split the videos"}


def start_routes(site: Site, setup: Setup) -> list[BaseRoute]:
    start = _Start(site, setup)
    return [
        page("start", max_instruction=_MAX_INSTRUCTION),
        action("/review/start", with_causes(lambda _: start.understood())),
        action("/review/start/answer", with_causes(start.answer)),
        action("/review/start/undo", with_causes(start.undo)),
        action("/review/start/confirm", with_causes(start.confirm)),
        Route("/review/picture", start.picture),
    ]


class _Start:
    def __init__(self, site: Site, setup: Setup) -> None:
        self._site, self._setup = site, setup

    def understood(self) -> Message:
        setup, question = self._setup, self._setup.question
        readings = question.readings if question else {}
        return {
            "question": question and {"text": question.text, "readings": list(readings)},
            "answered": {name: text for name, text in _ANSWERS.items() if name in setup.answered},
            "may_cut": any(
                "cuts" in word for r in readings.values() for word in r.get("split", ())
            ),
            "run": self._contents(self._site.run()) if setup.has_run else None,
        }

    def answer(self, request: Message) -> Message:
        readings = self._setup.question.readings if self._setup.question else {}
        if (reading := str(request.get("reading"))) not in readings:
            raise HTTPException(409, "That question is no longer open. Reload the page.")
        self._setup.answer(readings[reading])
        return self.understood()

    def undo(self, request: Message) -> Message:
        self._setup.answer({str(request.get("name")): None})
        return self.understood()

    def confirm(self, request: Message) -> Message:
        """A field that the page left out stays as it is."""
        instruction, stages = request.get("instruction"), request.get("stages")
        if isinstance(instruction, str):
            instruction = printable(instruction).strip()[:_MAX_INSTRUCTION]
            if instruction != self._setup.answers.get("instruction", ""):
                self._setup.answer({"instruction": instruction})
        run = self._site.run()
        if isinstance(stages, str) and stages.strip() != _rubric(run):
            try:
                save_rubric(run.root, [r.case for r in (*run.results, *run.unfair)], stages, "")
            except ValueError as error:
                raise HTTPException(400, f"The stages were not saved: {error}") from None
        self._setup.confirm()
        return {}

    def picture(self, request: Request) -> Response:
        """A first frame, which doesn't give the outcome away."""
        key, view = (request.query_params.get(name, "") for name in ("case", "view"))
        cases = (result.case for result in self._site.run(wait=False).results if result.key == key)
        if not (case := next(cases, None)) or view not in case.videos:
            raise HTTPException(404)
        try:
            self._site.check_playable(case.clip(view))
            picture = Image.fromarray(frames.read_frames(case.clip(view), [0])[0])
        except CaseError as error:
            raise HTTPException(404, str(error)) from None
        picture.thumbnail(_PICTURE_SIZE)
        picture.save(content := io.BytesIO(), "JPEG", quality=85)
        return Response(content.getvalue(), media_type="image/jpeg")

    def _contents(self, run: Run) -> Message:
        results = run.results
        filmed = [result for result in results if result.case.videos]
        tasks = {result.case.task_name for result in results}
        labelled = sum(result.label is not None for result in results)
        typed = self._setup.answers.get("instruction", "")
        # An instruction names its task, and both labels and a judge go by that name.
        may_instruct = len(tasks) == 1 and (typed or not any(r.case.task for r in results))
        is_named = label_files(run.root) or run.params["prm"] == "fitted"
        views = dict.fromkeys(view for result in filmed for view in result.case.videos)
        return {
            "summary": f"{count(len(results), 'rollout')}, of which {labelled:,} "
            f"{'has' if labelled == 1 else 'have'} a label.",
            "description": self._setup.description,
            "warnings": [
                *failures(run),
                *(one["message"] for one in run.params["source_warnings"]),
            ],
            "groups": [
                _group("policy", "policies", results, lambda r: r.case.model),
                _group("task", "tasks", results, lambda r: r.case.task_name),
                {
                    "title": count(len(views), "camera"),
                    "cards": [
                        _card(_camera(view), [r for r in filmed if view in r.case.videos], view)
                        for view in views
                    ],
                    "more": 0,
                },
            ],
            "has_few_videos": 0 < len({r.case.videos.get("video") for r in filmed}) <= _FEW_VIDEOS,
            "instruction": typed if may_instruct and not is_named else None,
            "stages": _rubric(run),
            "folder": str(run.root.absolute()),
        }


def _group(
    noun: str, plural: str, results: Sequence[CaseResult], name_of: Callable[[CaseResult], str]
) -> Message:
    named = list(grouped(results, name_of).items())
    return {
        "title": count(len(named), noun, plural),
        "cards": [
            _card("unnamed" if name == UNNAMED else name, own, "video")
            for name, own in named[:_MOST_PICTURES]
        ],
        "more": max(0, len(named) - _MOST_PICTURES),
    }


def _card(name: str, results: Sequence[CaseResult], view: str) -> Message:
    shown = next((result.key for result in results if view in result.case.videos), None)
    return {
        "name": name,
        "count": count(len(results), "rollout"),
        "picture": shown and f"review/picture?{urlencode({'case': shown, 'view': view})}",
    }


def _camera(view: str) -> str:
    return view.removesuffix("video").replace("_", " ").strip() or "main"


def _rubric(run: Run) -> str:
    """That of the tasks without their own."""
    return str(rubric) if (rubric := run.rubrics.of_task("")) else ""
