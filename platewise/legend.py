"""How the table, the overlay and the web page put a report into words and colours."""

from __future__ import annotations

from typing import Final

from platewise.report import Basis

LABELS: Final = {
    "calories_kcal": "Calories",
    "mass_g": "Weight",
    "fat_g": "Fat",
    "carb_g": "Carbs",
    "protein_g": "Protein",
    "fibre_g": "Fibre",
    "sugars_g": "Sugars",
    "saturated_fat_g": "Saturated fat",
    "sodium_mg": "Sodium",
}

BASES: Final[dict[Basis, str]] = {
    "given_weight": "The amount is the weight that you gave.",
    "known_camera": "The amount was estimated from the photo, at this camera's calibrated scale.",
    "menu": "The amount is the menu's serving of each dish that was recognised.",
    "typical_portion": (
        "A photo alone has no scale, so the amount rests on the usual portions of these foods. "
        "Give the weight for a closer answer."
    ),
}

NOT_FOOD: Final = "This does not look like food, so there is no estimate."

# For ingredients in the report's order: hues that stand apart from each other and from food.
COLOURS: Final = (
    "#2f7df6", "#f0338d", "#12b8a6", "#ffb400", "#8b5cf6",
    "#7ac70c", "#ff6b35", "#38c6f4", "#c026d3", "#64748b",
)  # fmt: skip
# For heatmaps, from nothing to the most.
HEAT: Final = ("#1b0c41", "#781c6d", "#cf4446", "#fb9b06", "#fcffa4")


def amount(value: float) -> str:
    """A figure with no more digits than an estimate deserves."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.1f}"


def unit(nutrient: str) -> str:
    return nutrient.rpartition("_")[2]
