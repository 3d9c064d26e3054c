"""The requests of a load test."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from platewise.errors import InputError
from platewise.folders import photos_under
from platewise.query import Query

# Few enough to hold in memory, and for each to come round often and have its answers compared.
MAX_PHOTOS = 32


@dataclass(frozen=True)
class Workload:
    """A folder of photos, and what is sent with each of them."""

    photos: Path
    camera: str | None = None
    caption: str | None = None
    ingredients: str | None = None
    depth: Path | None = None

    def queries(self) -> dict[str, Query]:
        """A query for each photo of an even sample of the folder, by the photo's path in it."""
        if not self.photos.is_dir():
            raise InputError(f"{self.photos} is not a folder. Name a folder of photos.")
        paths = list(photos_under(self.photos))
        if not paths:
            raise InputError(f"{self.photos} holds no photos.")
        count = min(len(paths), MAX_PHOTOS)
        sample = [paths[index * len(paths) // count] for index in range(count)]
        known = Query(
            camera=self.camera,
            caption=self.caption,
            ingredients=self.ingredients,
            depth=self.depth.read_bytes() if self.depth else None,
        )
        return {
            path.relative_to(self.photos).as_posix(): replace(known, photo=path.read_bytes())
            for path in sample
        }


def never_repeating(queries: dict[str, Query]) -> Iterator[tuple[str, Query]]:
    """Go round the queries for ever. No two have the same bytes, so no cache can answer one."""
    return map(_made_unique, itertools.cycle(queries.items()))


def _made_unique(named: tuple[str, Query]) -> tuple[str, Query]:
    name, query = named
    # To HEIC and AVIF this is an empty box. The other formats ignore what follows their end.
    padding = b"\0\0\0\x18free" + uuid.uuid4().bytes
    return name, replace(query, photo=(query.photo or b"") + padding)
