"""What the papers' regressors take in, made in the same way for training and for serving."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat, model_validator

from platewise import depth, photo
from platewise.contract import Array
from platewise.errors import InputError

FILE_NAME = "inputs.json"


class DepthCamera(BaseModel):
    """The defaults are those of Nutrition5k's overhead camera."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    units_per_m: PositiveFloat = 10_000
    near_m: PositiveFloat = 0.25
    far_m: PositiveFloat = 0.45

    @model_validator(mode="after")
    def _near_before_far(self) -> DepthCamera:
        if self.near_m >= self.far_m:
            raise ValueError("near_m must be less than far_m")
        return self

    def picture(self, data: bytes, size: int) -> Array:
        metres = depth.decode(data, self.units_per_m)
        if not self.near_m <= (median_m := np.nanmedian(metres)) <= self.far_m:
            raise InputError(
                f"The depth map puts the plate {median_m:.3g} m away, and this model knows "
                f"{self.near_m:g} to {self.far_m:g} m, at {self.units_per_m:g} units a metre."
            )
        return depth.picture(metres, (size, size), self.near_m, self.far_m)


class PlateInputs(BaseModel):
    """A regressor's preprocessing. It travels in the checkpoint, and from there to the steps."""

    size: int
    nutrients: tuple[str, ...]
    rgb: bool = True
    depth: DepthCamera | None = None
    ingredient_ids: tuple[str, ...] = ()
    ingredient_names: tuple[str, ...] = ()
    needs_ingredients: bool = False

    def pictures(self, photo_file: bytes, depth_file: bytes | None) -> list[Array]:
        """`uint8` [size, size, 3] for each modality that the model reads, the photo first."""
        pictures = [photo.decode(photo_file, (self.size, self.size))] if self.rgb else []
        if self.depth is None:
            return pictures
        if depth_file is None:
            raise InputError("This model needs a depth map. For a photo alone, use rdinet_rgb.")
        return [*pictures, self.depth.picture(depth_file, self.size)]

    def multi_hot(self, rows: Iterable[int]) -> Array:
        # A tensor cannot be empty, so a model without ingredients gets one zero.
        listed = np.zeros(max(1, len(self.ingredient_ids)), np.float32)
        listed[list(rows)] = 1
        return listed
