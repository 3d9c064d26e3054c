"""`platewise evaluate`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from platewise.contract import DEFAULT_ENSEMBLE
from platewise.errors import InputError

if TYPE_CHECKING:
    from platewise.training.evaluation.subject import Subject


def evaluate(
    data: Annotated[Path, typer.Option(help="A data set's folder, or a folder of data sets.")],
    checkpoint: Annotated[
        Path | None, typer.Argument(help="Run in PyTorch. By default, the weights that ship.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="Ask a running server instead.")] = None,
    model: Annotated[
        str, typer.Option(help="The ensemble, where no checkpoint is given.")
    ] = DEFAULT_ENSEMBLE,
    dataset: Annotated[
        str | None,
        typer.Option(
            help="folder, nutrition5k-side, nutrition5k-overhead, ecustfd, food101, upmc, "
            "menu-match or not-food. By default, the first in --data that suits the model."
        ),
    ] = None,
    split: Literal["test", "train"] = "test",
    camera: Annotated[
        str | None,
        typer.Option(help="A profile's name, or 'none'. By default analyze gets the photo's own."),
    ] = None,
    profile: Annotated[
        list[Path] | None, typer.Option(help="A profile to load beside a checkpoint.")
    ] = None,
    photo: Annotated[bool, typer.Option(help="Send the photo.")] = True,
    depth: Annotated[bool, typer.Option("--depth", help="Send the depth map.")] = False,
    ingredients: Annotated[
        bool | None, typer.Option(help="Send the true ingredients. By default, only to rdinet.")
    ] = None,
    weight: Annotated[bool, typer.Option("--weight", help="Send the true weight.")] = False,
    caption: Annotated[
        Literal["none", "own", "paired", "wrong"] | None,
        typer.Option(help="The example's own, or a UPMC title of the same or of another dish."),
    ] = None,
    crop: Annotated[
        float, typer.Option(min=0, max=0.4, help="Ask again with this share cut from each edge.")
    ] = 0,
    resave: Annotated[
        bool, typer.Option("--resave", help="Ask again with copies in JPEG, WebP and AVIF.")
    ] = False,
    by_group: Annotated[
        bool, typer.Option("--by-group", help="Also score each group, such as a restaurant.")
    ] = False,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Requests at once, with --url.")] = 8,
    out: Annotated[
        Path | None, typer.Option(help="A folder for scores, reports, a plot and the scorer's CSV.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Score a checkpoint, or a running server, on a labelled data set."""
    from rich.console import Console
    from rich.progress import track

    from platewise.training.evaluation import asking, files, scores, table

    if url and (checkpoint or profile):
        raise InputError("--url scores what the server has loaded. Give no checkpoint or profile.")
    with ExitStack() as stack:
        subject = _subject(stack, checkpoint, url, model, profile or ())
        dataset = dataset or subject.dataset_in(data)
        rgbd = subject.ensemble == "rdinet"
        conditions = asking.Conditions(
            photo=photo,
            camera=subject.ensemble == "analyze" if camera is None else camera != "none" and camera,
            depth=depth or rgbd,
            ingredients=rgbd if ingredients is None else ingredients,
            weight=weight,
            caption=caption or ("own" if dataset == "upmc" else "none"),
            crop=crop,
            resave=resave,
        )
        examples = subject.within_its_dishes(asking.select(dataset, data, split, conditions))
        asked = asking.answers(subject.backend, examples, conditions, jobs if url else 1)
        console = Console(stderr=True)
        results = list(track(asked, "Asking", len(examples), console=console, transient=True))

    answers = [result for result in results if isinstance(result, asking.Answer)]
    refused = [result for result in results if isinstance(result, InputError)]
    if not answers:
        raise refused[0]
    result = {
        "model": subject.ensemble,
        "dataset": dataset,
        "split": split,
        "conditions": asdict(conditions),
        "refused": [str(error) for error in refused],
        **scores.score(answers, conditions),
        **({"groups": scores.by_group(answers, conditions)} if by_group else {}),
    }
    if out:
        files.write(out, answers, result)
    if as_json:
        typer.echo(json.dumps(result))
    else:
        table.show(f"{subject.ensemble} on {dataset} ({split}), from {conditions}", result)
    if refused:
        raise InputError(f"The scores leave out {len(refused)} refused examples. {refused[0]}")


def _subject(
    stack: ExitStack, checkpoint: Path | None, url: str | None, model: str, profiles: Sequence[Path]
) -> Subject:
    from platewise.training.evaluation.subject import Subject

    if url:
        from platewise.client import Client

        return Subject(stack.enter_context(Client(url, model)), model)

    from platewise.export import reference
    from platewise.training.checkpoint import Checkpoint
    from platewise.training.registry import servable, shipped

    trained = Checkpoint.read(checkpoint or shipped(model))
    loaded = servable(trained)
    return Subject(
        reference.of_model(loaded, profiles),
        loaded.ensemble,
        trained_on=trained.recipe.get("data", {}).get("dataset", ""),
        dishes=trained.vocabulary["dishes"] if loaded.ensemble == "dynamic_fusion" else None,
    )
