import io
import struct
import zlib

import numpy as np
import PIL.Image
import pytest

from slotpush import SlotpushError
from slotpush.core.camera.images import read_image

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8).repeat(16, 0).repeat(16, 1)


def encoded(kind, pixels=PIXELS, **options):
    PIL.Image.fromarray(pixels).save(data := io.BytesIO(), kind, lossless=True, subsampling=0, **options)
    return data.getvalue()


@pytest.fixture
def read(tmp_path):
    def saved_and_read(data, **options):
        (tmp_path / "frame").write_bytes(data)
        return read_image(tmp_path / "frame", **options).astype(int)

    return saved_and_read


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_the_stored_pixels_are_read_whatever_their_orientation(read, kind, orientation):
    (exif := PIL.Image.Exif())[274] = orientation
    assert np.abs(read(encoded(kind, exif=exif)) - PIXELS).max() < 5


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_broken_exif_does_no_harm(read, kind):
    assert np.abs(read(encoded(kind, exif=b"Exif\0\0no tags here", dpi=(72, 72))) - PIXELS).max() < 5


def test_a_picture_can_be_read_as_a_viewer_shows_it(read):
    (exif := PIL.Image.Exif())[274] = 6
    assert np.abs(read(encoded("JPEG", exif=exif), as_shown=True) - np.rot90(PIXELS, -1)).max() < 5


@pytest.mark.parametrize("kind", ["BMP", "PPM", "JPEG2000"])
def test_other_kinds_are_read(read, kind):
    assert np.array_equal(read(encoded(kind)), PIXELS)


def claiming(kind, side):
    """A small file whose header gives this size."""
    data = bytearray(encoded(kind))
    if kind == "PNG":
        struct.pack_into(">II", data, 16, side, side)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif kind == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    elif kind == "TIFF":
        for tag, old in ((256, 64), (257, 48)):
            data = data.replace(struct.pack("<HHII", tag, 4, 1, old), struct.pack("<HHII", tag, 4, 1, side))
    elif kind == "BMP":
        struct.pack_into("<II", data, 18, side, side)
    elif kind == "GIF":
        struct.pack_into("<HH", data, 6, side, side)
    elif kind == "WEBP":
        struct.pack_into("<I", data, 21, (side - 1) * (1 + (1 << 14)))
    else:
        data = data.replace(b"64 48", b"%d %d" % (side, side), 1)
    return data


@pytest.mark.parametrize("side", [9000, 16000])
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM"])
def test_a_huge_image_is_refused_from_its_header(read, kind, side):
    with pytest.raises(SlotpushError, match=f"{side} x {side} pixels|{side * side} pixels"):
        read(claiming(kind, side))


@pytest.mark.parametrize(("kind", "dtype"), [("PNG", np.uint16), ("TIFF", np.uint16), ("TIFF", np.float32)])
def test_a_saved_depth_image_is_named(read, kind, dtype):
    with pytest.raises(SlotpushError, match="depth image"):
        read(encoded(kind, np.full((48, 64), 700, dtype)))


@pytest.mark.parametrize("length", [0, 3, 20, 120])
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "BMP", "WEBP"])
def test_an_image_that_is_cut_short(read, kind, length):
    with pytest.raises(SlotpushError, match="cut short"):
        read(encoded(kind)[:length])
