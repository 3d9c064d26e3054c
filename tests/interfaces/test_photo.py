import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFile

from platewise.contract import MAX_PHOTO_BYTES
from platewise.errors import InputError
from platewise.photo import decode, preview
from tests.interfaces.scenes import FORMS, display_p3_profile, orientation, plate, saved

SIZE = (96, 64)
UPRIGHT = decode(saved(plate(), "PNG"), SIZE)
SMALL = {name: save(plate((96, 72))) for name, save in FORMS.items()}
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def difference(a, b):
    return np.abs(a.astype(int) - b).mean()


def colour_of(data):
    return decode(data, (4, 4))[2, 2].tolist()


@pytest.mark.parametrize("form", FORMS)
def test_a_scene_gives_the_same_pixels_in_every_form(form):
    pixels = decode(FORMS[form](plate()), SIZE)
    assert (pixels.shape, pixels.dtype) == ((64, 96, 3), np.uint8)
    assert difference(pixels, UPRIGHT) < 1.5


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIC"])
@pytest.mark.parametrize("value", range(1, 9))
def test_every_orientation_comes_out_upright(form, value):
    upright = np.asarray(plate((192, 144)))
    stored = {
        1: upright,
        2: upright[:, ::-1],
        3: upright[::-1, ::-1],
        4: upright[::-1],
        5: upright.swapaxes(0, 1),
        6: np.rot90(upright),
        7: upright[::-1, ::-1].swapaxes(0, 1),
        8: np.rot90(upright, -1),
    }[value]
    data = saved(Image.fromarray(stored), form, exif=orientation(value).tobytes())
    assert difference(decode(data, SIZE), UPRIGHT) < 3
    assert preview(data, 96).size == (96, 72)


def test_the_whole_frame_is_kept():
    image = Image.new("RGB", (1001, 333), "blue")
    image.paste("red", (0, 0, 100, 333))
    image.paste("lime", (901, 0, 1001, 333))
    for form in ("JPEG", "PNG"):
        row = decode(saved(image, form), (40, 40))[20]
        assert row.argmax(axis=1).tolist() == [0] * 4 + [2] * 32 + [1] * 4


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIC"])
def test_an_embedded_profile_is_applied(form):
    image = Image.new("RGB", (64, 64), (187, 106, 62))  # sRGB (200, 100, 50) in Display P3
    data = saved(image, form, icc_profile=display_p3_profile())
    assert colour_of(data) == pytest.approx([200, 100, 50], abs=4)


def test_display_p3_is_recognised_by_its_code_too():
    image = Image.new("RGB", (64, 64), (187, 106, 62))
    codes = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6}
    data = saved(image, "HEIC", save_nclx_profile=True, full_range_flag=1, **codes)
    assert colour_of(data) == pytest.approx([200, 100, 50], abs=4)


def test_a_damaged_profile_or_exif_does_not_lose_the_photo():
    data = saved(plate(), quality=95, icc_profile=b"junk" * 50, exif=b"Exif\0\0junk")
    assert difference(decode(data, SIZE), UPRIGHT) < 1.5


@pytest.mark.parametrize(
    ("image", "options", "expected"),
    [
        (Image.new("RGBA", (9, 9), (0, 0, 0, 0)), {}, [255, 255, 255]),
        (Image.new("RGBA", (9, 9), (255, 0, 0, 128)), {}, [255, 127, 127]),
        (Image.new("LA", (9, 9), (0, 51)), {}, [204, 204, 204]),
        (Image.new("P", (9, 9), 0), {"transparency": 0}, [255, 255, 255]),
        (Image.new("RGB", (9, 9), (1, 2, 3)), {"transparency": (1, 2, 3)}, [255, 255, 255]),
        (Image.new("I;16", (9, 9), 0x8080), {}, [128, 128, 128]),
        (Image.new("L", (9, 9), 77), {}, [77, 77, 77]),
        (Image.new("1", (9, 9), 1), {}, [255, 255, 255]),
    ],
)
def test_png_modes_are_shown_as_on_a_white_page(image, options, expected):
    assert colour_of(saved(image, "PNG", **options)) == expected


def test_a_small_heic_thumbnail_is_not_taken_for_the_photo():
    image = plate()
    with_thumbnail = image.copy()
    with_thumbnail.info["thumbnails"] = [160]
    assert (decode(saved(with_thumbnail, "HEIC"), SIZE) == decode(saved(image, "HEIC"), SIZE)).all()


def test_a_preview_carries_no_metadata():
    exif = orientation(1)
    exif.get_ifd(0x8825)[1] = "N"
    assert preview(saved(plate(), exif=exif, comment="home"), 100).info == {}


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_baseline_jpeg_is_read():
    limit = Image.MAX_IMAGE_PIXELS
    assert colour_of(saved(Image.new("L", (16320, 12240), 90))) == [90, 90, 90]
    assert limit == Image.MAX_IMAGE_PIXELS


def test_a_64_megapixel_avif_is_read():
    assert colour_of(saved(Image.new("L", (9248, 6936), 90), "AVIF", speed=10)) == [90, 90, 90]


def jpeg_claiming(width, height, **options):
    data = bytearray(saved(plate((32, 32)), **options))
    frame = data.index(b"\xff\xc2" if options.get("progressive") else b"\xff\xc0")
    struct.pack_into(">HH", data, frame + 5, height, width)
    return bytes(data)


def png_claiming(width, height):
    data = bytearray(saved(plate((32, 32)), "PNG"))
    struct.pack_into(">II", data, 16, width, height)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    return bytes(data)


def jpeg_of_many_scans():
    data = saved(plate((32, 32)), progressive=True)
    return data[:-2] + data[data.rindex(b"\xff\xda") : -2] * 200 + data[-2:]


def tiff_of_one_vast_tile():
    # Pillow writes no tile sizes, so two private tags are renumbered to be them.
    data = saved(Image.new("RGB", (32, 32)), "TIFF", tiffinfo={65000: 2**15, 65001: 2**15})
    for private, tag in ((65000, 322), (65001, 323)):
        data = data.replace(struct.pack("<H", private), struct.pack("<H", tag), 1)
    return data


def gif_claiming(width, height):
    return SMALL["GIF"][:6] + struct.pack("<HH", width, height) + SMALL["GIF"][10:]


@pytest.mark.parametrize(
    "make",
    [
        lambda: jpeg_claiming(20000, 20000),
        lambda: jpeg_claiming(16320, 12240, progressive=True),
        lambda: png_claiming(14000, 14000),
        lambda: png_claiming(60_000_000, 1),
        lambda: gif_claiming(60000, 60000),
        tiff_of_one_vast_tile,
        jpeg_of_many_scans,
        lambda: SMALL["PNG"].ljust(MAX_PHOTO_BYTES + 1, b"\0"),
    ],
)
def test_a_bomb_is_refused_before_any_pixel_is_decoded(make, monkeypatch):
    data = make()
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("decoded"))
    with pytest.raises(InputError, match="over the limit"):
        decode(data, SIZE)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"BMW service invoice, 2 pages", "not an image"),
        (saved(plate((8, 8)), "PPM"), "not an image"),
        (saved(plate((8, 8)), "JPEG2000"), "not an image"),
        (saved(plate((8, 8)), "EPS"), "not an image"),
        (saved(Image.new("F", (8, 8)), "TIFF"), "32-bit"),
    ],
    ids=["empty", "text", "PPM", "JPEG 2000", "EPS", "float TIFF"],
)
def test_what_is_not_an_ordinary_photo_is_refused_by_name(data, cause):
    with pytest.raises(InputError, match=cause):
        decode(data, SIZE)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", sorted(FORMS.keys() - {"JPEG with trailing bytes"}))
def test_a_truncated_file_is_refused(form):
    with pytest.raises(InputError, match="truncated"):
        decode(SMALL[form][: len(SMALL[form]) * 6 // 10], SIZE)


@pytest.mark.filterwarnings("ignore")
@seeded
@given(
    st.sampled_from(sorted(SMALL)),
    st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_a_damaged_file_gives_pixels_or_an_input_error(form, damage):
    data = bytearray(SMALL[form])
    for place, byte in damage:
        data[place % len(data)] = byte
    try:
        pixels = decode(bytes(data), SIZE)
    except InputError as error:
        assert str(error).startswith("The photo ")
    else:
        assert (pixels.shape, pixels.dtype) == ((64, 96, 3), np.uint8)


sides = st.integers(1, 200)


@seeded
@given(
    st.tuples(sides, sides),
    st.tuples(st.integers(1, 40), st.integers(1, 40)),
    st.tuples(*[st.integers(0, 255)] * 3),
    st.sampled_from(["PNG", "BMP", "TIFF", "JPEG"]),
)
def test_one_colour_stays_that_colour_at_any_size(source, size, colour, form):
    options = {"quality": 100} if form == "JPEG" else {}
    pixels = decode(saved(Image.new("RGB", source, colour), form, **options), size)
    assert pixels.shape == (size[1], size[0], 3)
    assert np.abs(pixels.astype(int) - colour).max() <= 2
