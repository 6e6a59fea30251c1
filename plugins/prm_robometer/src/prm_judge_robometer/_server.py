"""`prmjudge robometer-server`: our engine on the routes of RoboMeter's server."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from prm_judge import CaseError
from prm_judge_robometer import _protocol
from prm_judge_robometer._checkpoint import ModelFiles, find_model
from prm_judge_robometer._options import ServerOptions
from prm_judge_robometer._service import evaluate
from prm_judge_robometer._sockets import listen, url_of

if TYPE_CHECKING:
    from prm_judge_robometer._engine import Engine

log = logging.getLogger("prm_judge")


def serve(options: ServerOptions) -> None:
    # The port and the files are checked before the slow import and load.
    with listen(options.host, options.port, "--port") as socket:
        files = find_model(options)
        log.info("Loading %s.", options.prm_path)

        from prm_judge_robometer._engine import Engine

        app = _Routes(Engine.load(files), files, options).app()
        log.info("Serving at %s", url_of(options.host, socket.getsockname()[1]))
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([socket])


class _Routes:
    def __init__(self, engine: Engine, files: ModelFiles, options: ServerOptions) -> None:
        self._engine, self._files, self._options = engine, files, options
        self._device = asyncio.Lock()

    def app(self) -> Starlette:
        routes = [
            Route("/health", self._health),
            Route("/model_info", self._model_info),
            Route("/gpu_status", self._gpu_status),
            Route("/evaluate_batch", self._evaluate_json, methods=["POST"]),
            Route(_protocol.EVALUATE_ROUTE, self._evaluate_npy, methods=["POST"]),
        ]
        return Starlette(
            routes=routes,
            exception_handlers={HTTPException: _error_reply, CaseError: _error_reply},
            max_body_size=self._options.max_request_mb * 2**20,
        )

    def _availability(self) -> dict[str, int]:
        return {"available_gpus": int(not self._device.locked()), "total_gpus": 1}

    async def _health(self, _: Request) -> JSONResponse:
        return JSONResponse({"status": "healthy", **self._availability()})

    async def _gpu_status(self, _: Request) -> JSONResponse:
        stats = {"0": {"device": str(self._engine.model.backbone.device)}}
        return JSONResponse(
            {**self._availability(), "max_workers": 1, "gpu_stats": stats, "pool_size": 1}
        )

    async def _model_info(self, _: Request) -> JSONResponse:
        model, files = self._engine.model, self._files
        modules = (model.backbone, model.progress_head, model.success_head)
        inputs = {"use_multi_image": True, "use_per_frame_progress_token": True}
        bins = model.progress_head.state_dict()["4.bias"].numel()
        loss = {"progress_loss_type": "discrete", "progress_discrete_bins": bins}
        info = {
            "model_path": self._options.prm_path,
            "num_gpus": 1,
            "experiment_config": {
                "model": {"torch_dtype": files.dtype, **inputs, **loss},
                "data": inputs,
                "loss": loss,
            },
            "model_architecture": {
                "model_class": type(model).__name__,
                "total_parameters": sum(p.numel() for m in modules for p in m.parameters()),
            },
            _protocol.OWN_SECTION: {
                "folder": str(files.weights.folder),
                "identity": files.identity,
            },
        }
        return JSONResponse(info)

    async def _evaluate_json(self, _: Request) -> JSONResponse:
        raise CaseError(f"Send the frames as .npy files, to {_protocol.EVALUATE_ROUTE}.")

    async def _evaluate_npy(self, request: Request) -> JSONResponse:
        try:
            # Uploads wait on disk, and are read only once the device is theirs.
            async with request.form() as form, self._device:
                return JSONResponse(await run_in_threadpool(self._evaluate, form))
        except ClientDisconnect:
            raise CaseError("The upload was cut off.") from None

    def _evaluate(self, form: FormData) -> dict[str, Any]:
        try:
            readings = evaluate(
                self._engine,
                _samples(form),
                frame_steps=str(form.get("use_frame_steps")).strip().lower() == "true",
                batch_size=self._options.batch_size,
            )
        except (MemoryError, RuntimeError) as error:
            log.exception("A request failed.")
            raise HTTPException(500, f"{type(error).__name__}: {error}") from None
        return _protocol.reply_body(readings)


def _samples(form: FormData) -> Iterator[_protocol.Sample]:
    files = {name: part.file for name, part in form.items() if isinstance(part, UploadFile)}
    count = sum(bool(re.fullmatch(r"sample_\d+", name)) for name in form)
    for name in (f"sample_{number}" for number in range(max(1, count))):
        text = form.get(name)
        if not isinstance(text, str):
            raise CaseError(
                f"The request has no text part {name}. Send multipart/form-data, with samples "
                "numbered from 0 without gaps."
            )
        try:
            yield _protocol.read_sample(text, files)
        except CaseError as error:
            raise CaseError(f"{name}: {error}") from None


def _error_reply(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    return JSONResponse({"detail": str(error)}, 400)
