"""The names, units and limits of everything that crosses an ensemble's boundary."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Final, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"
Tensors: TypeAlias = "dict[str, NDArray[Any]]"

ENSEMBLES: Final = ("analyze", "rdinet", "rdinet_rgb", "vit_regressor", "dynamic_fusion")
DEFAULT_ENSEMBLE: Final = "analyze"

# Inputs. Each has a leading batch dimension, then one element.
PHOTO: Final = "PHOTO"  # BYTES: the image file as it is
CAMERA: Final = "CAMERA"  # BYTES: the name of a profile
DEPTH: Final = "DEPTH"  # BYTES: a 16-bit PNG, in the units that the profile states
CAPTION: Final = "CAPTION"  # BYTES: UTF-8 text
INGREDIENTS: Final = "INGREDIENTS"  # BYTES: comma-separated names, with grams where known
WEIGHT_G: Final = "WEIGHT_G"  # FP32: the food's weight

# Outputs, after the batch dimension.
NUTRITION: Final = "NUTRITION"  # FP32 [5]: the totals, in the order of NUTRIENTS
HEATMAP: Final = "HEATMAP"  # FP32 [5, rows, columns]: where each total comes from
FOOD_MAP: Final = "FOOD_MAP"  # INT32 [rows, columns]: index into the report's ingredients, or -1
REPORT: Final = "REPORT"  # BYTES [1]: a Report as JSON

NUTRIENTS: Final = ("calories_kcal", "mass_g", "fat_g", "carb_g", "protein_g")
EXTRA_NUTRIENTS: Final = ("fibre_g", "sugars_g", "saturated_fat_g", "sodium_mg")
INTERVAL_COVER: Final = 0.9

MAX_PHOTO_BYTES: Final = 96 * 2**20
MAX_BASELINE_JPEG_PIXELS: Final = 210_000_000
MAX_PIXELS: Final = 68_000_000
MAX_TEXT_BYTES: Final = 4096
MAX_INGREDIENTS: Final = 48
MAX_WEIGHT_G: Final = 20_000
