"""Find a lens among the keys that calibration tools write, and put it in ROS's terms."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from slotpush.core.camera.intrinsics import Intrinsics, cropped_and_binned
from slotpush.core.errors import SlotpushError, require

# Keys are compared in lower case, without punctuation. The first of each is the one that messages name.
_MATRIX = (
    "camera_matrix k mtx camera_mtx cam_matrix cam_mtx cam_k intrinsic_matrix intrinsics_matrix "
    "intrinsics intrinsic matrix"
)
_DISTORTION = (
    "distortion_coefficients d dist dist_coeffs dist_coeff dist_coefs dist_coef dist_coefficients "
    "distortion_coeffs distortion_coeff distortion_coefs distortion_parameters distortion_matrix "
    "distortion_vector camera_distortion dist_matrix coeffs coefficients kc distortion"
)
_WIDTH, _HEIGHT = "image_width width img_width w nx", "image_height height img_height h ny"
_SIZE = "resolution image_size camera_resolution img_size frame_size image_shape img_shape dim size"
_MODEL_KEYS = "distortion_model distortion_type dist_model distortion model camera_model model_type type"
_MODELS = {
    "plumb_bob": "plumb_bob radtan radial_tangential brown_conrady modified_brown_conrady opencv none",
    "rational_polynomial": "rational_polynomial rational",
    "equidistant": "equidistant equi fisheye opencv_fisheye kannala_brandt kannala_brandt4 kannala_brandt8",
}
_OTHER_CAMERAS = ("omni", "mei", "ds", "eucm", "scaramuzza")
_RECALIBRATE = "Calibrate it with ROS's camera_calibration, or leave --intrinsics out to have it estimated."
OFF_CENTRE = 0.07  # of a side; an optical centre farther from the middle belongs to another image size
SKEW = 1.0  # pixels by which ignoring the skew may move the image's top row


class _Keys:
    """One mapping of a file, with the keys of those around it."""

    def __init__(self, content: dict[Any, Any], around: "_Keys | None" = None) -> None:
        # ORB-SLAM writes `Camera.fx` or `Camera1.fx`.
        self.own = {
            _plain(re.sub(r"^Camera1?\.", "", str(key))): value
            for key, value in content.items()
            if value is not None and not (isinstance(value, str) and value in ("", "~", "null"))
        }
        self._all: dict[str, Any] = {**(around._all if around else {}), **self.own}

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def get(self, names: str) -> Any:
        return next((self._all[key] for key in map(_plain, names.split()) if key in self._all), None)

    def has(self, names: str) -> bool:
        return self.get(names) is not None

    def text(self, names: str) -> str:
        return str(self.get(names)).strip() if self.has(names) else ""

    def flag(self, names: str) -> bool:
        return self.text(names).lower() in ("true", "1", "1.0")

    def numbers(self, names: str, *counts: int) -> np.ndarray:
        """Flat, however they are nested. `counts` are the lengths allowed."""
        name, value = names.split()[0], self.get(names)
        require(value is not None, f"`{name}` is missing.")
        value = value.get("data") if isinstance(value, dict) else value
        try:
            numbers = np.char.replace(np.array(value, str), "\N{MINUS SIGN}", "-").astype(float).ravel()
        except ValueError:
            raise SlotpushError(
                f"`{name}` must hold plain numbers, with decimal points, and commas between them."
            ) from None
        require(np.isfinite(numbers).all(), f"`{name}` holds a number that is not finite.")
        require(
            not counts or len(numbers) in counts,
            f"`{name}` has {len(numbers)} numbers, not {' or '.join(map(str, counts))}.",
        )
        return numbers

    def number(self, names: str, default: float | None = None) -> float:
        return float(self.numbers(names, 1)[0]) if default is None or self.has(names) else default


def find_lens(content: Any, where: str, shape: tuple[int, ...] | None) -> Intrinsics:
    """The one lens in a file's content. Of several, the colour camera's whose frames have this shape."""
    require(isinstance(content, dict), f"{where}: expected `key: value` pairs, such as camera_matrix.")
    require(
        "rectified.0.fx" not in content,
        f"{where} describes a RealSense's depth cameras. For the colour camera, save what "
        "`rs-enumerate-devices -c` prints.",
    )
    cameras = dict(_cameras(_Keys(content), ""))
    require(
        cameras,
        f"{where}: `camera_matrix` is missing. Give that name to one camera's 3 x 3 matrix, and "
        f"`distortion_coefficients` to its coefficients. The keys are: {', '.join(map(str, content)):.200}.",
    )
    colour = {name: keys for name, keys in cameras.items() if re.search("colou?r|rgb", name)}
    cameras = colour or cameras
    if len(cameras) > 1 and shape:
        fitting = {name: keys for name, keys in cameras.items() if _may_have_shape(keys, shape)}
        require(
            fitting,
            f"{where} has no lens for frames of {shape[1]} x {shape[0]} pixels. Run the camera at a size "
            "that it lists, or calibrate it again at this one.",
        )
        cameras = fitting
    require(len(cameras) == 1, f"{where} holds several cameras: {', '.join(cameras)}. Keep only yours.")
    try:
        return _lens(cameras.popitem()[1], where, shape)
    except SlotpushError as error:
        raise SlotpushError(f"{where}: {error}") from error


def _plain(key: str) -> str:
    return re.sub("[^a-z0-9]", "", key.lower())


def _is_section(value: Any) -> bool:
    """A mapping, other than the kind in which ROS and OpenCV write a matrix."""
    return isinstance(value, dict) and "data" not in value


def _cameras(keys: _Keys, name: str) -> Iterator[tuple[str, _Keys]]:
    """Each mapping that holds a camera matrix in some form, by its path."""
    sections = {key: value for key, value in keys.own.items() if _is_section(value)}
    for key, value in keys.own.items():
        if isinstance(value, list):
            sections |= {f"{key} {n}": item for n, item in enumerate(value, 1) if _is_section(item)}
    telling = {*map(_plain, _MATRIX.split()), "fx", "focallength", "fc", "mappingcoefficients"}
    inner = [
        camera for key, value in sections.items() for camera in _cameras(_Keys(value, keys), f"{name} {key}")
    ]
    if telling & (keys.own.keys() - sections.keys() - ({"focallength"} if inner else set())):
        yield name.strip(), keys
    else:
        yield from inner


def _may_have_shape(keys: _Keys, shape: tuple[int, ...]) -> bool:
    try:
        sides = _stated_size(keys)
    except SlotpushError:  # said in full if this lens is chosen
        return True
    return sides is None or sorted(sides) == sorted(shape[:2])


def _lens(keys: _Keys, where: str, shape: tuple[int, ...] | None) -> Intrinsics:
    require(
        not keys.has("xi mapping_coefficients")
        and _plain(keys.text("camera_model model_type")) not in _OTHER_CAMERAS,
        f"its camera model is not a pinhole's, with distortion. {_RECALIBRATE}",
    )
    require(not keys.has("Camera2.fx"), "it holds two cameras. Keep only yours, as `Camera1`.")
    if _is_section(section := keys.get(_DISTORTION)):
        keys = _Keys(section, keys)
    k, d = _matrix(keys), _distortion(keys)
    model, (width, height) = _model(keys, d), _size(keys, k, where, shape)
    require(
        abs(k[1]) * height / 2 <= SKEW * abs(k[4]) or k[[3, 6, 7]].any(),
        f"its camera matrix has a skew of {k[1]:g}, which is not modelled. Calibrate it again with none.",
    )
    # Frames of the full size were not binned, whatever their driver says.
    if shape is None or tuple(shape[:2]) != (height, width):
        region = _Keys(keys.get("roi") if isinstance(keys.get("roi"), dict) else {})
        roi = [round(region.number(key, 0)) for key in ("x_offset", "y_offset", "width", "height")]
        binning = [round(keys.number(f"binning_{axis}", 0)) for axis in "xy"]
        width, height, k = cropped_and_binned(width, height, k, roi, binning)
    return replace(Intrinsics.checked(width, height, k, model, d), estimated=keys.flag("estimated"))


def _matrix(keys: _Keys) -> np.ndarray:
    """K, row by row, with the first pixel's centre at 0."""
    if keys.has(_MATRIX) and not _is_section(keys.get(_MATRIX)):
        values = keys.numbers(_MATRIX, 9, 4)  # Kalibr writes four
    elif keys.has("fx"):
        values = np.array([keys.number(names) for names in ("fx", "fy", "cx ppx u0", "cy ppy v0")])
    else:
        values = np.concatenate([keys.numbers(names, 2) for names in ("FocalLength fc", "PrincipalPoint cc")])
    if len(values) == 4:
        fx, fy, cx, cy = values
        values = np.array([fx, keys.number("skew", 0), cx, 0, fy, cy, 0, 0, 1])
    if _by_columns(keys, values):
        values = values.reshape(3, 3).T.ravel()
    if keys.has("RadialDistortion"):  # MATLAB counts pixels from 1
        values[[2, 5]] -= 1
    return values


def _by_columns(keys: _Keys, k: np.ndarray) -> bool:
    """As Open3D writes it, and MATLAB did before R2022b."""
    return keys.has("intrinsic_matrix") and len(k) == 9 and all(k[[6, 7]]) and not any(k[[2, 5]])


def _distortion(keys: _Keys) -> np.ndarray:
    """In OpenCV's order."""
    if keys.has("RadialDistortion"):
        radial = keys.numbers("RadialDistortion", 2, 3, 6)
        tangential = keys.numbers("TangentialDistortion", 2) if keys.has("TangentialDistortion") else (0, 0)
        return np.array([*radial[:2], *tangential, *(radial[2:] if len(radial) > 2 else [0])])
    if keys.has(_DISTORTION) and not _is_section(keys.get(_DISTORTION)):
        return keys.numbers(_DISTORTION)
    if keys.has("k1"):
        if keys.has("k4") and not keys.has("p1 k5"):
            return np.array([keys.number(f"k{n}") for n in (1, 2, 3, 4)])
        names = ["k1", "k2", "p1", "p2", "k3", *(["k4", "k5", "k6"] if keys.has("k4") else [])]
        return np.array([keys.number(name, 0) for name in names])
    # Focal lengths alone are a pinhole. Beside a matrix, coefficients were more likely lost or misnamed.
    pinhole = keys.has("fx") or (keys.has("intrinsic_matrix") and _by_columns(keys, keys.numbers(_MATRIX)))
    require(
        _plain(keys.text("distortion_model")) == "none"
        or (pinhole and not any(re.search("dist|coef", key) for key in keys)),
        "`distortion_coefficients` is missing. For a lens with no distortion, write it as [].",
    )
    return np.zeros(0)


def _model(keys: _Keys, d: np.ndarray) -> str:
    known = {_plain(name): model for model, names in _MODELS.items() for name in names.split()}
    # Keys such as `model` may as well name the product, so only a known word counts there.
    said = [re.sub("^(rs2)?distortion", "", _plain(keys.text(key))) for key in _MODEL_KEYS.split()]
    if "inversebrownconrady" in said:
        require(
            not d.any(),
            "its model is RealSense's inverse Brown-Conrady, which librealsense's releases apply in opposite "
            f"directions. {_RECALIBRATE}",
        )
        return "plumb_bob"
    require("ftheta" not in said, f"its F-theta distortion model is not supported. {_RECALIBRATE}")
    if said[0] and said[0] not in known:
        return keys.text("distortion_model")  # `Intrinsics.checked` lists the choices
    if named := next((known[word] for word in said if word in known), None):
        return named
    if keys.flag("fisheye_model fisheye"):
        return "equidistant"
    require(
        len(d) != 4 or not d.any() or keys.has("fisheye_model fisheye"),
        "four distortion coefficients fit two lens models. Add `distortion_model`: `equidistant` for a "
        "fisheye calibration, or `plumb_bob` for k1, k2, p1, p2. In place of ROS's ost.txt, give its "
        "ost.yaml.",
    )
    require(
        not d[8:].any(),
        f"its thin-prism or tilt coefficients, after the eighth, are not supported. {_RECALIBRATE}",
    )
    return "rational_polynomial" if d[5:].any() else "plumb_bob"


def _stated_size(keys: _Keys) -> tuple[int, int] | None:
    if keys.has(_WIDTH):
        return round(keys.number(_WIDTH)), round(keys.number(_HEIGHT))
    found = keys.get(_SIZE)
    if _is_section(found):
        return _stated_size(_Keys(found))
    if isinstance(found, str):
        sides = re.fullmatch(r"\D*(\d+)\D+(\d+)\D*", found)
        return (int(sides[1]), int(sides[2])) if sides else None
    if found is None or not keys.numbers(_SIZE).size:
        return None
    first, second = keys.numbers(_SIZE, 2, 3)[:2]
    return round(first), round(second)


def _size(keys: _Keys, k: np.ndarray, where: str, shape: tuple[int, ...] | None) -> tuple[int, int]:
    def off_centre(sides: tuple[int, int]) -> float:
        return float(np.abs(k[[2, 5]] / np.maximum(sides, 1) - 0.5).max())

    if sides := _stated_size(keys):
        # A pair is rows first in MATLAB and numpy, and columns first in OpenCV and Kalibr.
        return sides if keys.has(_WIDTH) else min(sides, (sides[1], sides[0]), key=off_centre)
    mend = "Add `image_width` and `image_height`: the size that it was calibrated at."
    if shape is None:
        raise SlotpushError(f"it gives no image size. {mend}")
    sides = shape[1], shape[0]
    require(
        off_centre(sides) <= OFF_CENTRE or not k[[2, 5]].any(),
        f"it gives no image size, and its optical centre ({k[2]:g}, {k[5]:g}) is far from the middle of the "
        f"{sides[0]} x {sides[1]} frame. Is it for another size? If not: {mend}",
    )
    warnings.warn(f"{where} gives no image size. It is taken to be {sides[0]} x {sides[1]}.", stacklevel=1)
    return sides
