"""The foods that PlateNet can name, and the words by which the text tower knows them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from platewise import sheets
from platewise.contract import EXTRA_NUTRIENTS
from platewise.foods import COLUMNS
from platewise.training.datasets import fndds, nutrition5k

# Baby food, formula and bare cooking ingredients can be listed by name, but a photo cannot tell
# them from what they are made of.
FIRST_UNSEEN_CATEGORY = 9000
NOT_INGREDIENTS = ("deprecated", "plate only")

# Food in general, against what else people photograph. The thousands of particular foods would not
# do: almost anything looks a little like one of them.
FOOD = [
    "food",
    "a meal",
    "a plate of food",
    "a dish",
    "a snack",
    "fruit",
    "a drink",
    "a dessert",
    "vegetables",
]
_NOT_FOOD = (
    "a person, a face, a selfie, a child, a crowd, a hand, a dog, a cat, a pet, a bird, "
    "a wild animal, a farm animal, an insect, a spider, a reptile, a frog, a monkey, "
    "a live fish swimming, a sea creature underwater, an animal in its habitat, a flower, a tree, "
    "a houseplant, a forest, a mountain, a beach, a lake, the sky, a field, a rock, a building, "
    "a street, a bridge, a shop, a room, a kitchen, a bathroom, furniture, a bed, a table, a desk, "
    "a floor, a wall, a ceiling, a car, a truck, a bicycle, a boat, an aircraft, a train, "
    "a machine, a tool, a household object, a household appliance, kitchen utensils, cookware, "
    "an empty plate, an empty bowl, an empty glass, an empty tray, a container, a computer, "
    "a phone, a keyboard, an electronic device, a musical instrument, a toy, sports equipment, "
    "clothing, shoes, a bag, jewellery, cosmetics, medicine, a weapon, a clock, a lamp, a candle, "
    "a book, a document, a receipt, a sign, a screenshot, a chart, a map, a logo, a painting, "
    "a statue, fabric, a pattern, random noise, a blank image, a black image"
)
NOT_FOOD = _NOT_FOOD.split(", ")


@dataclass(frozen=True)
class Vocabulary:
    rows: list[list[Any]]
    """The rows of the `FoodTable`."""
    looks: list[str]
    """What the text tower reads. A photo is matched to the first `len(recognised)`."""
    look_of: list[int]
    """For each food, its look."""
    recognised: list[int]
    """For each of the first looks, the food that stands for it."""


def helpings() -> dict[str, dict[str, float]]:
    """What a helping of some everyday meals and snacks holds. Model-labelled, and not weighed."""
    rows = sheets.read(Path(__file__).with_name("helpings.csv"), {"name": (), **sheets.TOTALS})
    return {
        row.text("name") or "": {
            column: amount for column in COLUMNS if (amount := row.number(column)) is not None
        }
        for row in rows
    }


def build(data: Path) -> Vocabulary:
    ingredients = [i for i in nutrition5k.ingredients(data) if i.name not in NOT_INGREDIENTS]
    # The plainest description first: it wins a tie in matching, and stands for its look.
    foods = sorted(fndds.read(data), key=lambda food: food.plainness)
    usual_g = median(food.portion_g for food in foods if food.portion_g)
    rows: list[list[Any]] = [
        [i.id, i.name, 0, usual_g, *i.per_gram, *[None] * len(EXTRA_NUTRIENTS)] for i in ingredients
    ]
    stands_for: dict[str, int] = {}
    for food in foods:
        if food.category < FIRST_UNSEEN_CATEGORY and food.portion_g and not food.is_special:
            stands_for.setdefault(food.look, len(rows))
        per_gram = [round(food.per_gram[column], 6) for column in COLUMNS]
        portion_g = food.portion_g or usual_g
        rows.append([f"fndds:{food.code}", food.name, food.category, portion_g, *per_gram])

    spoken = [i.name for i in ingredients] + [food.look for food in foods]
    index = {look: at for at, look in enumerate(dict.fromkeys([*stands_for, *spoken]))}
    return Vocabulary(rows, list(index), [index[s] for s in spoken], list(stands_for.values()))
