"""Still frames from a video."""

from __future__ import annotations

from itertools import islice
from pathlib import Path

from platewise.errors import InputError
from platewise.training.cache import cache_entry, fingerprint

SHORT_SIDE = 360
"""Enough for any model here, and a ninth of the disk space of 1080p."""


def sampled_frames(video: Path, step: int) -> list[Path]:
    """Every `step`-th frame, as JPEG files that are extracted once into the cache."""

    def extract(into: Path) -> None:
        import av

        try:
            with av.open(str(video)) as container:
                for number, frame in enumerate(islice(container.decode(video=0), 0, None, step)):
                    scale = min(1, SHORT_SIDE / min(frame.width, frame.height))
                    size = round(frame.width * scale), round(frame.height * scale)
                    image = frame.to_image().resize(size)
                    image.save(into / f"{number * step:05}.jpeg", quality=92)
        except av.FFmpegError as error:
            raise InputError(f"{video} is damaged ({error}). Download it again.") from error

    return sorted(cache_entry("frames", f"{fingerprint([video])}:{step}", extract).iterdir())
