import cv2
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from slotpush import SlotpushError
from slotpush.core.camera.pixel_files import read_depth

DEPTH = np.random.default_rng(0).integers(600, 1100, (40, 48)).astype(np.uint16)
DEPTH[5:9, 7:12] = 0
HOLES = np.where(DEPTH, DEPTH, np.uint16(65535))
GREY = (DEPTH // 5).astype(np.uint8)


def saved(path, content):
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif path.suffix == ".npy":
        np.save(path, content)
    elif isinstance(content, Image.Image):
        content.save(path)
    else:
        cv2.imwrite(str(path), content)
    return path


SAME = {
    "plain.png": DEPTH,
    "holes.png": HOLES,
    "three-channels.png": np.dstack([DEPTH] * 3),
    "plain.pgm": DEPTH,
    "twelve-bits.pgm": b"P5\n48 40\n4095\n" + DEPTH.astype(">u2").tobytes(),
    "big-endian.tif": Image.frombytes("I;16B", (48, 40), DEPTH.astype(">u2").tobytes()),
    "int32.tif": Image.fromarray(HOLES.astype(np.int32)),
    "metres.tif": (HOLES / 1000).astype(np.float32),
    "int64.npy": HOLES.astype(int),
    "signed.npy": HOLES.view(np.int16),
    "metres.npy": DEPTH[..., None] / 1000,
}


@pytest.mark.parametrize("name", SAME)
def test_depth_is_the_same_however_it_was_saved(tmp_path, name):
    depth = read_depth(saved(tmp_path / name, SAME[name]))
    assert depth.dtype == (np.float32 if "metres" in name else np.uint16)
    np.testing.assert_allclose(depth, DEPTH / (1000 if "metres" in name else 1), rtol=1e-6)


def test_depth_does_not_depend_on_pillows_mode_for_16_bits(tmp_path, monkeypatch):
    monkeypatch.setitem(PngImagePlugin._MODES, (16, 0), ("I", "I;16B"))  # as before Pillow 10.3
    assert read_depth(saved(tmp_path / "a.png", DEPTH)).dtype == np.uint16


REFUSED = {
    "jet.png": (cv2.applyColorMap(GREY, cv2.COLORMAP_JET), "colour-mapped.*16-bit"),
    "turbo.jpg": (cv2.applyColorMap(GREY, cv2.COLORMAP_TURBO), "colour-mapped.*16-bit"),
    "palette.png": (Image.fromarray(np.dstack([GREY, 255 - GREY, GREY])).quantize(), "colour-mapped.*16-bit"),
    "grey.png": (GREY, "8 bits.*16-bit"),
    "microns.npy": (DEPTH.astype(int) * 1000, "not millimetres"),
    "flat.npy": (DEPTH.ravel(), "shape"),
    "short.png": (cv2.imencode(".png", DEPTH)[1].tobytes()[:200], "cut short"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_picture_of_depth_is_refused(tmp_path, name):
    content, cause = REFUSED[name]
    with pytest.raises(SlotpushError, match=f"{name}.*{cause}"):
        read_depth(saved(tmp_path / name, content))
