import os
from pathlib import Path

import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.camera.lens_files import read_lens

K = [500, 0, 320, 0, 510, 240, 0, 0, 1]
YAML = """\
image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [500., 0., 320., 0., 510., 240., 0., 0., 1.]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.3, 0.1, 1e-3, 0, 0]}
"""
ECHO = """\
header:
  frame_id: camera
height: 480
width: 640
distortion_model: plumb_bob
d:
{}k:
{}binning_x: 0
---
""".format(*("".join(f"- {n}\n" for n in numbers) for numbers in ([-0.3, 0.1, 0.001, 0, 0], K)))
LENSES = {
    "plumb_bob": [-0.3, 0.1, 0.001, -0.002, 0.01],
    "rational_polynomial": [0.5, -0.2, 0.001, 0.002, 0.05, 0.7, -0.1, 0.1],
    "equidistant": [-0.03, 0.02, -0.01, 0.002],
}


def load(folder, text, encoding="utf-8"):
    (folder / "camera.yaml").write_bytes(text.encode(encoding))
    return read_lens(folder / "camera.yaml")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(YAML, "utf-8"), (YAML.replace("\n", "\r\n"), "utf-8-sig"), (YAML, "utf-16"), (ECHO, "utf-8")],
)
def test_a_calibration_file_and_an_echoed_message_give_one_lens(tmp_path, text, encoding):
    expected = Intrinsics(640, 480, 500, 510, 320, 240, "plumb_bob", (-0.3, 0.1, 0.001, 0, 0))
    assert load(tmp_path, text, encoding) == expected


@pytest.mark.parametrize("model", LENSES)
def test_rays_undo_projection(model):
    lens = Intrinsics.checked(640, 480, K, model, LENSES[model])
    pixels = np.random.default_rng(0).uniform((0, 0), (639, 479), (200, 2))
    assert np.abs(lens.project(lens.rays(pixels)) - pixels).max() < 0.01


@pytest.mark.parametrize(
    ("model", "d", "slope"),
    [
        ("plumb_bob", [-0.2, 0, 0, 0, 0], 0.5 * (1 - 0.2 * 0.25)),
        ("rational_polynomial", [0, 0, 0, 0, 0, 0.4, 0, 0], 0.5 / (1 + 0.4 * 0.25)),
        ("equidistant", [0.1, 0, 0, 0], np.arctan(0.5) * (1 + 0.1 * np.arctan(0.5) ** 2)),
    ],
)
def test_each_model_follows_its_formula(model, d, slope):
    pixel = Intrinsics.checked(640, 480, K, model, d).project(np.array([1.0, 0, 2]))
    assert pixel == pytest.approx([320 + 500 * slope, 240])


def test_points_past_the_lens_do_not_fold_back_into_the_image():
    lens = Intrinsics.checked(640, 480, K, "plumb_bob", [-0.3, 0, 0, 0, 0])
    assert np.isnan(lens.project(np.array([[1.8, 0, 1], [0, 0, -1]]))).all()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("500., 0., 320., 0., 510., 240., 0., 0., 1.", "0, " * 8 + "0", "K is zero"),
        ("500., 0., 320., 0., 510., 240., 0., 0.", "500, 0, 0, 0, 510, 0, 320, 240", "transposed"),
        ("500., 0., 320., 0., 510.", "4.2, 0., 320., 0., 4.2", "pixels, not in millimetres"),
        ("width: 640", "width: 320", "another image size"),
        ("width: 640", "width: 20000", "32 to 8192"),
        ("500.", ".nan", "plain number"),
        ("plumb_bob", "omni", "Choose from: plumb_bob"),
        ("1e-3, 0, 0", "0, 0, 0, 0.1, 0, 0", "has 5 distortion coefficients"),
        ("camera_matrix", "lens", "no lens in a format.*`camera_matrix`"),
        (YAML, f"{YAML}---\n{YAML}", "2 YAML documents"),
        (YAML, "", "no lens in a format"),
    ],
)
def test_a_bad_lens_names_its_file_and_cause(tmp_path, old, new, cause):
    with pytest.raises(SlotpushError, match=f"camera.yaml.*{cause}"):
        load(tmp_path, YAML.replace(old, new))


@pytest.mark.skipif("SLOTPUSH_SAMPLES" not in os.environ, reason="needs SLOTPUSH_SAMPLES")
@pytest.mark.parametrize(("name", "fx"), [("usb_cam", 438.783367), ("isaac", 942.53242)])
def test_real_calibrations_use_k_and_invert_into_the_corners(name, fx):
    lens = read_lens(Path(os.environ["SLOTPUSH_SAMPLES"], "calibrations", f"{name}.yaml"))
    corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * (lens.width - 1.0, lens.height - 1.0)
    assert lens.fx == fx
    assert np.abs(lens.project(lens.rays(corners)) - corners).max() < 0.05
