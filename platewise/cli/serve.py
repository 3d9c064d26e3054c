"""`platewise serve`"""

from __future__ import annotations

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from platewise.cli.export import Checkpoints, Models, Profiles
from platewise.contract import DEFAULT_ENSEMBLE

if TYPE_CHECKING:
    from platewise.server.launch import Server


def _port(what: str) -> object:
    return Option(metavar="N", min=0, max=65535, help=f"The port for {what}. 0 takes a free one.")


def serve(
    model: Models = None,
    model_repository: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Serve this export: all of it, unless --model is given.",
        ),
    ] = None,
    checkpoint: Checkpoints = None,
    profile: Profiles = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    http_port: Annotated[int, _port("HTTP")] = 8000,
    grpc_port: Annotated[int, _port("gRPC")] = 8001,
    metrics_port: Annotated[int, _port("Prometheus metrics")] = 8002,
    web_port: Annotated[int | None, _port("the web page, which is off without one")] = None,
    photo: Annotated[
        Path | None,
        Option(metavar="FILE", exists=True, help="Print the server's answer for this, and stop."),
    ] = None,
) -> None:
    """Serve the models with Triton, exporting them first if need be."""
    if model_repository and (checkpoint or profile):
        raise typer.BadParameter("--checkpoint and --profile go to `platewise export --out DIR`.")

    from platewise.cli.analyze import analyze
    from platewise.server.launch import Server, check_can_start
    from platewise.server.supervise import Terminated, raise_on_termination, supervise

    ports = {"--http-port": http_port, "--grpc-port": grpc_port, "--metrics-port": metrics_port}
    check_can_start(host, ports | {"--web-port": web_port or 0})
    repository = model_repository or _export(model or [], checkpoint or [], profile or [])
    models = model if model_repository and model and "all" not in model else None
    server = Server(repository, models, host, http_port, grpc_port, metrics_port)

    raise_on_termination()
    with suppress(KeyboardInterrupt, Terminated), server:
        first = DEFAULT_ENSEMBLE if DEFAULT_ENSEMBLE in server.ensembles else server.ensembles[0]
        if photo:
            analyze([photo], url=server.http_url, model=first)
            return
        try:
            with ExitStack() as stack:
                urls = {"HTTP": server.http_url, "gRPC": server.grpc_url}
                urls["Metrics"] = server.metrics_url
                if web_port is not None:
                    urls["Web page"] = _web(stack, server, first, host, web_port)
                lines = "".join(f"\n  {name:9}{url}" for name, url in urls.items())
                typer.echo(f"Platewise is ready, with {', '.join(server.ensembles)}.{lines}")
                supervise(server)
        except Terminated:
            server.stop()


def _export(models: list[str], checkpoints: list[Path], profiles: list[Path]) -> Path:
    """Export in another process, so that the server does not hold torch's memory for good."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    from platewise.server.processes import end_with_parent

    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), end_with_parent) as pool:
        return pool.submit(_ensure, models, checkpoints, profiles).result()


def _ensure(models: list[str], checkpoints: list[Path], profiles: list[Path]) -> Path:
    from platewise.export.repository import ensure

    return ensure(models, checkpoints, profiles)


def _web(stack: ExitStack, server: Server, ensemble: str, host: str, port: int) -> str:
    from platewise import foods, web
    from platewise.client import Client
    from platewise.handlers.configs import live_version, read_config

    config = read_config(server.repository / ensemble)
    first_step = config.ensemble_scheduling.step[0].model_name
    assets = server.repository / first_step / str(live_version(config))
    table = foods.FoodTable.read(assets) if (assets / foods.FILE_NAME).exists() else None
    app = web.create_app(
        stack.enter_context(Client(server.http_url, ensemble)),
        dict(zip(table.ids, table.names, strict=True)) if table else None,
        sorted(path.stem for path in assets.glob("profiles/*.json")),
        server.http_url,
    )
    return stack.enter_context(web.running(app, host, port))
