"""Recipes: typed TOML files that say how to train a model."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from platewise.errors import InputError
from platewise.training.registry import trainer

RECIPES = Path(__file__).parent / "recipes"

Share = Annotated[float, Field(ge=0, lt=1)]


class Settings(BaseModel):
    """A table of a recipe. A misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Training(Settings):
    seed: NonNegativeInt = 0
    epochs: PositiveInt = 50
    batch_size: PositiveInt = 32
    """Over all processes, so that a recipe means the same on one GPU and on eight."""
    optimizer: Literal["adam", "adamw", "rmsprop"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0
    schedule: Literal["constant", "cosine"] = "constant"
    warmup_share: Share = 0
    clip_norm: PositiveFloat | None = None
    ema_decay: Share = 0
    """Above 0, a moving average of the weights is what is validated and kept."""
    validation_share: Share = 0.1
    """At 0 all examples train, and the last epoch is kept."""
    patience: PositiveInt | None = None
    """Stop after this many epochs without a better validation error."""
    precision: Literal["no", "bf16", "fp16"] = "no"
    workers: NonNegativeInt = 0


class Recipe(Settings):
    """Each model adds its own tables to this."""

    model: str
    training: Training = Training()


def shipped_recipes() -> list[str]:
    return sorted(
        str(path.relative_to(RECIPES).with_suffix("")) for path in RECIPES.rglob("*.toml")
    )


def read_recipe(name: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """A file, or a shipped recipe such as `rdinet/small`, changed by `key=value` overrides."""
    values = reduce(_merge, map(_override, overrides), _read(str(name), Path(), ()))
    try:
        return trainer(str(values.get("model"))).Recipe.model_validate(values)
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc'])) or 'recipe'}: {problem['msg']}"
            for problem in error.errors()
        )
        raise InputError(f"{name}: {problems}") from None


def _read(name: str, folder: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    """A recipe's values over those of the recipe that it `extends`."""
    path = (folder / name if (folder / name).is_file() else RECIPES / f"{name}.toml").resolve()
    if not path.is_file():
        raise InputError(
            f"There is no recipe {name}. Give a TOML file or one of {', '.join(shipped_recipes())}."
        )
    if path in children:
        raise InputError(f"{path} extends itself.")
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
    if "extends" not in values:
        return values
    return _merge(_read(str(values.pop("extends")), path.parent, (*children, path)), values)


def _override(setting: str) -> dict[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise InputError(f"--set takes key=value, such as training.epochs=5, not {setting!r}.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:  # A shell has usually eaten the quotes of a string.
        value = text.strip()
    *tables, name = key.strip().split(".")
    return reduce(lambda inner, table: {table: inner}, reversed(tables), {name: value})


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged
