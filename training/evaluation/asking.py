"""Put each example of a data set to a backend, with only what the test allows it to know."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from platewise import photo
from platewise.errors import InputError
from platewise.parallel import in_order
from platewise.query import Backend, Query, ask, read_file
from platewise.report import Report
from platewise.training.datasets import catalogue, upmc
from platewise.training.datasets.example import Example, Split
from platewise.training.saving import saved

Caption = Literal["none", "own", "paired", "wrong"]
LOSSY_FORMS = ("JPEG", "WebP", "AVIF")


@dataclass(frozen=True)
class Conditions:
    """What is sent with each example."""

    photo: bool = True
    camera: str | bool = False
    """A profile's name, or True for the camera that took the photo."""
    depth: bool = False
    ingredients: bool = False
    weight: bool = False
    caption: Caption = "none"
    crop: float = 0
    """Above 0, ask again with this share cut from each edge."""
    resave: bool = False
    """Ask again with the photo saved in each of `LOSSY_FORMS`."""

    def __str__(self) -> str:
        sent = {
            "the photo": self.photo,
            "its camera if it has one"
            if self.camera is True
            else f"camera {self.camera}": self.camera,
            "depth": self.depth,
            "the ingredients": self.ingredients,
            "the weight": self.weight,
            "its caption": self.caption == "own",
            "a title of the same dish (synthetic pairs)": self.caption == "paired",
            "a title of another dish (synthetic pairs)": self.caption == "wrong",
        }
        return ", ".join(what for what, is_sent in sent.items() if is_sent)


@dataclass(frozen=True)
class Answer:
    example: Example
    report: Report
    cropped: Report | None = None
    resaved: dict[str, Report] = field(default_factory=dict)


def select(dataset: str, data: Path, split: Split, conditions: Conditions) -> list[Example]:
    """The examples that have all that `conditions` would send."""
    examples = catalogue.read(dataset, data, split)
    if conditions.caption in ("paired", "wrong"):
        titles = catalogue.read("upmc", data, split)
        named = [example for example in examples if example.dish]
        examples = upmc.pair_by_dish(named, titles, wrong=conditions.caption == "wrong")
    needs: dict[str, tuple[bool, Callable[[Example], object]]] = {
        "a photo": (conditions.photo, lambda example: example.photo),
        "a depth map": (conditions.depth, lambda example: example.depth),
        "ingredients": (conditions.ingredients, lambda example: example.ingredients),
        "a weight": (conditions.weight, lambda example: example.totals.get("mass_g")),
        "a caption": (conditions.caption != "none", lambda example: example.caption),
    }
    for what, (needed, has) in needs.items():
        if needed and not (examples := list(filter(has, examples))):
            raise InputError(f"No {split} example of {dataset} has {what}.")
    return examples


def answers(
    backend: Backend, examples: Sequence[Example], conditions: Conditions, jobs: int
) -> Iterator[Answer | InputError]:
    def answer(example: Example) -> Answer | InputError:
        try:
            query = _query(example, conditions)
            cropped = ask(backend, _cropped(query, conditions.crop)) if conditions.crop else None
            copies = _resaved(query) if conditions.resave else {}
            resaved = {form: ask(backend, copy) for form, copy in copies.items()}
            return Answer(example, ask(backend, query), cropped, resaved)
        except InputError as error:
            return InputError(f"{example.id}: {error}")

    return in_order(answer, examples, jobs)


def _query(example: Example, conditions: Conditions) -> Query:
    return Query(
        photo=read_file(example.photo) if conditions.photo else None,
        camera=example.camera if conditions.camera is True else conditions.camera or None,
        caption=None if conditions.caption == "none" else example.caption,
        ingredients=", ".join(example.ingredients) if conditions.ingredients else None,
        weight_g=example.totals["mass_g"] if conditions.weight else None,
        depth=read_file(example.depth) if conditions.depth else None,
    )


def _resaved(query: Query) -> dict[str, Query]:
    if query.photo is None:
        raise InputError("Only a photo can be saved again.")
    image = photo.preview(query.photo, photo.MAX_SIDE)
    return {form: replace(query, photo=saved(image, form)) for form in LOSSY_FORMS}


def _cropped(query: Query, share: float) -> Query:
    if query.photo is None or query.depth is not None:
        raise InputError("Only a photo without a depth map can be cropped.")
    image = photo.preview(query.photo, 1024)
    across, down = round(share * image.width), round(share * image.height)
    cropped = image.crop((across, down, image.width - across, image.height - down))
    return replace(query, photo=saved(cropped, "PNG"))
