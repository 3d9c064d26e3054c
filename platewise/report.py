"""The answer for one photo. It is plain JSON, and a model leaves out what it has nothing for."""

from __future__ import annotations

from typing import Literal, NotRequired

# Pydantic, which describes the report in OpenAPI, refuses typing.TypedDict before Python 3.12.
from typing_extensions import TypedDict

Basis = Literal["given_weight", "known_camera", "menu", "typical_portion"]


class Dish(TypedDict):
    name: str
    probability: float


class Total(TypedDict):
    """An estimate, and the bounds of its 90% interval where the model has one."""

    value: float
    low: NotRequired[float]
    high: NotRequired[float]


class Alternative(TypedDict):
    """What else a food may be. Its `id` is accepted wherever an ingredient's name is."""

    id: str
    name: str
    probability: float


class Ingredient(TypedDict):
    id: str
    name: str
    calories_kcal: float
    mass_g: NotRequired[float]
    fat_g: NotRequired[float]
    carb_g: NotRequired[float]
    protein_g: NotRequired[float]
    fibre_g: NotRequired[float]
    sugars_g: NotRequired[float]
    saturated_fat_g: NotRequired[float]
    sodium_mg: NotRequired[float]
    alternatives: NotRequired[list[Alternative]]


class ModelVersion(TypedDict):
    name: str
    version: str


class Report(TypedDict):
    is_food: NotRequired[bool]
    dish: NotRequired[list[Dish]]
    nutrition: NotRequired[dict[str, Total] | None]
    ingredients: NotRequired[list[Ingredient]]
    basis: NotRequired[Basis]
    volume_ml: NotRequired[float]
    model: ModelVersion
