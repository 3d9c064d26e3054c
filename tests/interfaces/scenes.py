"""Rendered photos, and the forms in which people save them."""

import io
import struct

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageDraw, ImageFilter


def plate(size=(640, 480)):
    """No turn or flip of it looks like another."""
    image = Image.new("RGB", (640, 480), (150, 110, 80))
    pen = ImageDraw.Draw(image)
    pen.ellipse((110, 30, 530, 450), (235, 235, 228))
    pen.ellipse((170, 100, 320, 240), (205, 50, 40))
    pen.ellipse((330, 150, 480, 330), (60, 150, 60))
    pen.rectangle((210, 280, 320, 390), (235, 190, 60))
    return image.filter(ImageFilter.GaussianBlur(2)).resize(size)


def saved(image, form="JPEG", **options):
    file = io.BytesIO()
    if form == "HEIC":
        pillow_heif.from_pillow(image).save(file, enc_params={"preset": "ultrafast"}, **options)
    else:
        image.save(file, form, **options)
    return file.getvalue()


def display_p3_profile():
    """sRGB's profile, which has the same curve, with Display P3's colorants written over it."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    colorants = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in colorants.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile)


def in_display_p3(image):
    p3 = ImageCms.ImageCmsProfile(io.BytesIO(display_p3_profile()))
    converted = ImageCms.profileToProfile(image, ImageCms.createProfile("sRGB"), p3)
    return Image.fromarray(np.asarray(converted))


def orientation(value):
    exif = Image.Exif()
    exif[0x0112] = value
    return exif


FORMS = {
    "progressive JPEG": lambda image: saved(image, quality=95, progressive=True),
    "CMYK JPEG": lambda image: saved(image.convert("CMYK"), quality=95),
    "multi-picture JPEG": lambda image: saved(
        image, "MPO", quality=95, save_all=True, append_images=[Image.new("RGB", (64, 64))]
    ),
    "JPEG with trailing bytes": lambda image: saved(image, quality=95) + b"\xff\xda video" * 500,
    "sideways JPEG": lambda image: saved(
        image.transpose(Image.Transpose.ROTATE_90), quality=95, exif=orientation(6)
    ),
    "Display P3 JPEG": lambda image: saved(
        in_display_p3(image), quality=95, icc_profile=display_p3_profile()
    ),
    "HEIC": lambda image: saved(image, "HEIC", quality=80),
    "AVIF": lambda image: saved(image, "AVIF", quality=90, speed=10),
    "WebP": lambda image: saved(image, "WEBP", quality=95),
    "PNG": lambda image: saved(image, "PNG", compress_level=1),
    "PNG with alpha": lambda image: saved(image.convert("RGBA"), "PNG", compress_level=1),
    "palette PNG": lambda image: saved(image.quantize(), "PNG"),
    "TIFF": lambda image: saved(image, "TIFF", compression="tiff_lzw"),
    "BMP": lambda image: saved(image, "BMP"),
    "GIF": lambda image: saved(image, "GIF"),
}
