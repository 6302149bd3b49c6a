"""A lens under ROS's and OpenCV's keys, and the way to those from each other tool's."""

import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import AliasChoices, BeforeValidator, Field

from slotpush.core.camera.intrinsics import Intrinsics, cropped_and_binned
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.schema import Number, OpenSection, length

Keys = dict[str, Any]

OFF_CENTRE = 0.07  # of a side; an optical centre farther from the middle belongs to another image size
SKEW = 1.0  # pixels by which ignoring the skew may move the image's top row
_RECALIBRATE = "Calibrate it with ROS's camera_calibration, or leave --intrinsics out to have it estimated."
_MODELS = {
    "plumb_bob": "plumb_?bob|radtan|(modified.|inverse.)?brown.conrady|none",
    "rational_polynomial": "rational(_polynomial)?",
    "equidistant": "equi(distant)?|(opencv_)?fisheye|kannala.?brandt[48]?",
}


def _flat(value: Any) -> list[Any]:
    """A matrix's numbers, from nested lists or from ROS's `rows`, `cols` and `data`."""
    return np.array(value.get("data") if isinstance(value, dict) else value, object).ravel().tolist()


def _named(names: str, default: Any = ...) -> Any:
    """A field with several names, each with or without its underscores."""
    return Field(default, validation_alias=AliasChoices(*names.split(), *names.replace("_", "").split()))


Numbers = Annotated[tuple[Number, ...], BeforeValidator(_flat)]


class _Region(OpenSection):
    x_offset: Number = 0
    y_offset: Number = 0
    width: Number = 0
    height: Number = 0


class Lens(OpenSection):
    k: Annotated[tuple[Number, ...], length(9), BeforeValidator(_flat)] = _named("camera_matrix k K mtx")
    d: Numbers = _named(
        "distortion_coefficients d D dist distortion dist_coeff dist_coeffs dist_coefs distortion_coeffs"
    )
    width: Number | None = _named("image_width width", None)
    height: Number | None = _named("image_height height", None)
    size: Numbers = _named("resolution camera_resolution image_size image_shape", ())
    distortion_model: str = _named("distortion_model", "")
    camera_model: Any = _named("camera_model model model_type type", "")  # may as well name the product
    fisheye: bool | None = _named("fisheye_model", None)
    xi: Any = None  # an omnidirectional camera's
    first_pixel: Number = 0
    binning_x: Number = _named("binning_x", 0)
    binning_y: Number = _named("binning_y", 0)
    roi: _Region = _Region()
    estimated: bool = False

    @property
    def sides(self) -> tuple[int, int] | None:
        """Width and height, if the file gives them."""
        if self.width is not None and self.height is not None:
            return round(self.width), round(self.height)
        if len(self.size) < 2:
            return None
        # A pair is rows first in MATLAB and numpy, and columns first in OpenCV and Kalibr.
        first, second = round(self.size[0]), round(self.size[1])
        return min((first, second), (second, first), key=self._off_centre)

    def intrinsics(self, where: object, shape: tuple[int, ...] | None) -> Intrinsics:
        """`shape` is that of the camera's frames. It serves where the file gives no size."""
        k, model, (width, height) = np.array(self.k), self._model(), self.sides or self._assume(where, shape)
        k[[2, 5]] -= self.first_pixel
        require(
            abs(k[1]) * height / 2 <= SKEW * abs(k[4]) or k[6],
            f"its camera matrix has a skew of {k[1]:g}, which is not modelled. Calibrate it again with none.",
        )
        # Frames of the full size were not binned, whatever their driver says.
        if shape is None or tuple(shape[:2]) != (height, width):
            roi, binning = [round(n) for _, n in self.roi], (round(self.binning_x), round(self.binning_y))
            width, height, k = cropped_and_binned(width, height, k, roi, binning)
        return replace(Intrinsics.checked(width, height, k, model, self.d), estimated=self.estimated)

    def _model(self) -> str:
        d, kind = self.d, str(self.camera_model).lower()
        word = (self.distortion_model.lower() or kind).removeprefix("distortion.")  # as pyrealsense2 has it
        require(
            self.xi is None and not re.fullmatch(r"omni|mei|ds|eucm|scaramuzza|.*f.?theta", kind),
            f"its camera model is not a pinhole's, with distortion. {_RECALIBRATE}",
        )
        require(
            "inverse" not in word or not any(d),
            "its model is RealSense's inverse Brown-Conrady, which librealsense's releases apply in opposite "
            f"directions. {_RECALIBRATE}",
        )
        known = next((model for model, names in _MODELS.items() if re.fullmatch(names, word)), None)
        if named := known or self.distortion_model:
            return named  # `Intrinsics.checked` refuses an unknown one
        require(
            len(d) != 4 or not any(d) or self.fisheye is not None,
            "four distortion coefficients fit two lens models. Add `distortion_model`: `equidistant` for a "
            "fisheye calibration, or `plumb_bob` for k1, k2, p1, p2. In place of ROS's ost.txt, give its "
            "ost.yaml.",
        )
        require(not any(d[8:]), f"its thin-prism or tilt coefficients are not supported. {_RECALIBRATE}")
        return "equidistant" if self.fisheye else "rational_polynomial" if any(d[5:]) else "plumb_bob"

    def _off_centre(self, sides: tuple[int, int]) -> float:
        return float(np.abs(np.take(self.k, [2, 5]) / np.maximum(sides, 1) - 0.5).max())

    def _assume(self, where: object, shape: tuple[int, ...] | None) -> tuple[int, int]:
        mend = "Add `image_width` and `image_height`: the size that it was calibrated at."
        if shape is None:
            raise SlotpushError(f"it gives no image size. {mend}")
        size = f"{shape[1]} x {shape[0]}"
        require(
            self._off_centre((shape[1], shape[0])) <= OFF_CENTRE,
            f"it gives no image size, and its optical centre is far from the middle of the {size} frame. Is "
            f"it for another size? If not: {mend}",
        )
        warnings.warn(f"{where} gives no image size. It is taken to be {size}.", stacklevel=1)
        return shape[1], shape[0]


def _pinhole(fx: Any, fy: Any, cx: Any, cy: Any, skew: Any = 0) -> list[Any]:
    return [fx, skew, cx, 0, fy, cy, 0, 0, 1]


def _kalibr(keys: Keys) -> Keys:
    none: Keys = {"d": []} if keys.get("distortionmodel") == "none" else {}
    numbers = _flat(keys["intrinsics"])  # other camera models put numbers of their own first
    return {"k": numbers if len(numbers) == 9 else _pinhole(*numbers[-4:]), **none}


def _open3d(keys: Keys) -> Keys:
    """It stores K by columns, as MATLAB did before R2022b. Scripts that borrow its key store it by rows."""
    k = np.array(_flat(keys["intrinsicmatrix"]), float).reshape(3, 3)
    return {"k": k} if k[0, 2] else {"k": k.T, **_no_distortion(keys)}


def _matlab(keys: Keys) -> Keys:
    k = _open3d(keys)["k"] if "intrinsicmatrix" in keys else keys.get("k")
    if k is None:  # from cameraIntrinsics, and not cameraParameters
        k = _pinhole(*keys["focallength"], *keys["principalpoint"], *_flat(keys.get("skew", 0)))
    k1, k2, *more = _flat(keys["radialdistortion"])
    d = [k1, k2, *_flat(keys.get("tangentialdistortion", [0, 0])), *(more or [0])]
    return {"k": k, "distortion_coefficients": d, "first_pixel": 1}


def _caltech(keys: Keys) -> Keys:
    return {
        "k": _pinhole(*keys["fc"], *keys["cc"]),
        "d": keys["kc"],
        "width": keys["nx"],
        "height": keys["ny"],
    }


def _realsense_or_orb_slam(keys: Keys) -> Keys:
    centre = ("ppx", "ppy") if "ppx" in keys else ("cx", "cy")
    k = _pinhole(*(keys[name] for name in ("fx", "fy", *centre)))
    names = "k1 k2 k3 k4" if {"k4", "k5", "p1"} & set(keys) == {"k4"} else "k1 k2 p1 p2 k3 k4 k5 k6"
    d = [keys.get(name, 0) for name in names.split()] if "k1" in keys else keys.get("coeffs")
    return {"k": k, **(_no_distortion(keys) if d is None else {"d": d})}


def _no_distortion(keys: Keys) -> Keys:
    """Only if no coefficients stand under a name that is not known."""
    return {} if any(re.search("dist(?!ortionmodel)|coef", key) for key in keys) else {"d": []}


# The key that tells each format, and what puts that format under `Lens`'s keys. The first found decides.
FORMATS: dict[str, Callable[[Keys], Keys]] = {
    "radialdistortion": _matlab,
    **dict.fromkeys(("cameramatrix", "k", "mtx"), lambda keys: {}),
    "intrinsicmatrix": _open3d,
    "intrinsics": _kalibr,
    "fx": _realsense_or_orb_slam,
    "fc": _caltech,
}
