"""The routes of the web app."""

from __future__ import annotations

import base64
import io
import threading
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, NotRequired

import fastapi
import numpy as np
from fastapi import FastAPI, Request, status
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from typing_extensions import TypedDict

from platewise import contract, legend, photo
from platewise.client import UnavailableError
from platewise.errors import InputError, PlatewiseError
from platewise.query import Backend, Query, report_of
from platewise.report import Report
from platewise.web.upload import FIELDS, Uploads

_STATIC = Path(__file__).parent / "static"
_PREVIEW_SIDE = 1024
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Answer(Report):
    """A report, and whichever maps and preview were asked for."""

    heatmap: NotRequired[dict[str, list[list[float]]]]
    food_map: NotRequired[list[list[int]]]
    preview: NotRequired[str]


class Food(TypedDict):
    id: str
    name: str


class Problem(TypedDict):
    error: str


def create_app(
    backend: Backend,
    foods: Mapping[str, str] | None = None,
    cameras: Sequence[str] = (),
    triton_url: str | None = None,
) -> FastAPI:
    """`foods` maps each id to its name. `triton_url` is what the page's Python sample calls."""
    app = FastAPI(
        title="Platewise",
        summary="Turn a photo of a meal into its dish, ingredients, calories and macronutrients.",
        version=version("platewise"),
        docs_url=None,  # Both pages of docs load their scripts from another host.
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={PlatewiseError: _problem, HTTPException: _problem},
    )
    app.add_middleware(_WithHeaders)
    app.mount("/static", StaticFiles(directory=_STATIC))
    uploads = Uploads()
    decoding = threading.Semaphore(2)  # The largest photos take hundreds of megabytes each.
    known = [Food(id=key, name=name) for key, name in (foods or {}).items()]

    def answer(query: Query, maps: bool, preview: bool) -> dict[str, Any]:
        outputs = backend.infer(query.tensors())
        body: dict[str, Any] = {**report_of(outputs)}
        if maps and body.get("nutrition"):
            body |= _maps(outputs)
        if preview and query.photo:
            with decoding:
                body["preview"] = _preview(query.photo)
        return body

    form = {"type": "object", "properties": FIELDS, "required": ["photo"]}

    @app.post(
        "/analyze",
        operation_id="analyze",
        response_model=Answer,
        responses={
            400: {"model": Problem, "description": "An input was wrong"},
            502: {"model": Problem, "description": "The model failed"},
            503: {"model": Problem, "description": "Overloaded or starting: retry"},
        },
        openapi_extra={
            "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": form}}}
        },
    )
    async def analyze(
        request: Request,
        maps: Annotated[bool, fastapi.Query(description="Add `heatmap` and `food_map`")] = False,
        preview: Annotated[
            bool, fastapi.Query(description="Add `preview`: the photo, upright, as a JPEG data URL")
        ] = False,
    ) -> JSONResponse:
        """Estimate the dish, ingredients and nutrition in a photo. Nothing is stored or logged."""
        async with uploads.query(request) as query:
            return JSONResponse(await run_in_threadpool(answer, query, maps, preview))

    @app.get("/foods", operation_id="foods")
    def list_foods() -> list[Food]:
        """The known foods. An id is accepted wherever an ingredient's name is."""
        return known

    @app.get("/cameras", operation_id="cameras")
    def list_cameras() -> list[str]:
        """The names that `camera` accepts."""
        return list(cameras)

    @app.get("/settings", include_in_schema=False)
    def settings() -> dict[str, Any]:
        return {
            "labels": legend.LABELS,
            "bases": legend.BASES,
            "notFood": legend.NOT_FOOD,
            "colours": legend.COLOURS,
            "heat": legend.HEAT,
            "nutrients": contract.NUTRIENTS,
            "maxPhotoBytes": contract.MAX_PHOTO_BYTES,
            "cameras": list(cameras),
            "tritonUrl": triton_url,
        }

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    return app


def _maps(outputs: contract.Tensors) -> dict[str, Any]:
    maps: dict[str, Any] = {}
    if contract.HEATMAP in outputs:
        grids = zip(contract.NUTRIENTS, outputs[contract.HEATMAP][0].astype(float), strict=True)
        maps["heatmap"] = {
            name: grid.round(4).tolist() for name, grid in grids if np.isfinite(grid).all()
        }
    if contract.FOOD_MAP in outputs:
        maps["food_map"] = outputs[contract.FOOD_MAP][0].tolist()
    return maps


def _preview(data: bytes) -> str:
    jpeg = io.BytesIO()
    photo.preview(data, _PREVIEW_SIDE).save(jpeg, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"


async def _problem(_: Request, error: Exception) -> JSONResponse:
    match error:
        case HTTPException():
            return JSONResponse({"error": error.detail}, error.status_code, error.headers)
        case InputError():
            code = status.HTTP_400_BAD_REQUEST
        case UnavailableError():
            code = status.HTTP_503_SERVICE_UNAVAILABLE
        case _:
            code = status.HTTP_502_BAD_GATEWAY
    return JSONResponse({"error": str(error)}, code)


class _WithHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app(scope, receive, send_with_headers)
