"""Open a lens calibration, whichever tool wrote it. `lens_formats` makes sense of what it holds."""

import json
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.camera.lens_formats import FORMATS, Keys, Lens
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.echoes import echoed_messages
from slotpush.core.formats.schema import located, parse
from slotpush.core.formats.yaml_text import decode_text, parse_yaml

MAX_BYTES = 10_000_000  # OpenCV's samples can store every corner that they found
_NUMBERS = r"((?:\s+[-+.\d]\S*)+)"
_DAMAGE = (ValueError, TypeError, EOFError, RecursionError, tarfile.TarError, zipfile.BadZipFile, zlib.error)
_REFUSAL = (
    "{} holds no lens in a format that slotpush reads. Those are: ROS's ost.yaml, ost.txt, "
    "calibrationdata.tar.gz or an echoed CameraInfo; OpenCV's FileStorage; ORB-SLAM's settings; a Kalibr "
    "camchain; Open3D's JSON; what `rs-enumerate-devices -c` or pyrealsense2 prints; MATLAB's "
    "`toStruct(cameraParams)` or Calib_Results.mat; and `numpy.savez`. From any other, copy the numbers into "
    "a YAML file with the keys `image_width`, `image_height`, `camera_matrix` and `distortion_coefficients`."
)


def read_lens(path: Path, shape: tuple[int, ...] | None = None) -> Intrinsics:
    """Of several lenses, the colour camera's for frames of this `shape`."""
    require(path.is_file(), f"There is no file at {path}.")
    try:
        found = dict(_cameras(_content(path), ""))
    except SlotpushError:
        raise
    except KeyError as error:
        raise SlotpushError(f"{path}: `{error.args[0]}` is missing.") from error
    except _DAMAGE as error:
        raise SlotpushError(f"{path} is damaged or cut short ({error}). Copy or save it again.") from error
    require(found, _REFUSAL.format(path))
    names = [name for name in found if re.search("(?i)colou?r|rgb", name)] or list(found)
    lenses = {name: parse(Lens, found[name], path) for name in names}
    if len(names) > 1 and shape:
        names = [name for name in names if lenses[name].sides in (None, (shape[1], shape[0]))]
        require(
            names,
            f"{path} has no lens for frames of {shape[1]} x {shape[0]} pixels. Run the camera at a size that "
            "it lists, or calibrate it again at this one.",
        )
    require(len(names) == 1, f"{path} holds several cameras: {', '.join(names)}. Keep only yours.")
    with located(path):
        return lenses[names[0]].intrinsics(path, shape)


def _cameras(content: Any, name: str, outer: tuple[str, ...] = ()) -> Iterator[tuple[str, Keys]]:
    """Each mapping that is in one of the formats, by its place in the file, and under `Lens`'s keys."""
    content = dict(enumerate(content, 1)) if isinstance(content, list) else content
    if not isinstance(content, dict):
        return
    # ORB-SLAM writes `Camera.fx`, or `Camera1.fx` and `Camera2.fx`.
    keys = {re.sub(r"^camera1?\.|_", "", str(key).lower()): value for key, value in content.items()}
    values = [key for key, value in keys.items() if not isinstance(value, dict) or "data" in value]
    if convert := next((FORMATS[key] for key in FORMATS if key in values), None):
        # The keys around it show whether a lens with no coefficients has them elsewhere.
        lens = keys | convert(dict.fromkeys(outer) | keys)
        yield name.strip() or "Camera1", lens
        yield from [("Camera2", lens)] if "camera2.fx" in keys else []
    else:
        for key, value in content.items():
            yield from _cameras(value, f"{name} {key}", (*outer, *keys))


def _content(path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix in (".gz", ".tgz", ".tar"):
        return _archive(path)
    _check_size(path.stat().st_size, path)
    if suffix in (".npz", ".mat"):
        return _numpy(path) if suffix == ".npz" else _matlab(path)
    data = path.read_bytes()
    # Such as a picture, or a pickle, which could run code if it were opened.
    binary = b"\0" in data and not json.detect_encoding(data).startswith("utf-16")
    return None if binary else _text(decode_text(data, path), path)


def _check_size(size: int, path: Path) -> None:
    require(size <= MAX_BYTES, f"{path} is over the limit of {MAX_BYTES:,} bytes for a lens calibration.")


def _text(text: str, path: Path) -> Any:
    text = "\n".join(text.splitlines())
    if directive := re.search(r"^%YAML:", text, re.MULTILINE):  # OpenCV allows no comment above it
        return _file_storage(text[directive.start() :], path)
    if "<opencv_storage" in text or '"opencv-matrix"' in text:
        return _file_storage(text, path)
    if re.search(r"^\s*\[image\]", text, re.MULTILINE):
        return _ros_ini(text)
    if streams := _realsense(text):
        return streams
    if messages := echoed_messages(text, path):
        require(
            all(message == messages[0] for message in messages),
            f"{path} holds CameraInfo messages that differ. Echo one, of the camera's own topic.",
        )
        return messages[0]
    try:
        # JSON is YAML too, but for its tabs.
        return parse_yaml(text.expandtabs(1) if text.lstrip().startswith("{") else text, path)
    except SlotpushError:
        if path.suffix.lower() in (".yaml", ".yml", ".json"):
            raise
        return None  # it was never meant as YAML


def _file_storage(text: str, path: Path) -> Any:
    """OpenCV's YAML, XML and JSON are dialects that only its own parser reads in full."""

    def plain(node: cv2.FileNode) -> Any:
        if node.isMap():
            keys = node.keys()
            if {"dt", "data"} <= set(keys):
                return node.mat().tolist()
            return {key: plain(node.getNode(key)) for key in keys}
        if node.isSeq():
            return [plain(node.at(index)) for index in range(node.size())]
        return node.real() if node.isReal() or node.isInt() else node.string()

    try:
        storage = cv2.FileStorage(text.strip() + "\n", cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return plain(storage.root())
    except (cv2.error, SystemError) as error:
        raise SlotpushError(
            f"{path} is in OpenCV's format, but is cut short or was badly edited. Copy or save it again."
        ) from error


def _ros_ini(text: str) -> dict[str, Any]:
    """camera_calibration's ost.txt. That of a stereo pair holds the form twice."""
    cameras = {}
    for number, part in enumerate(re.sub(r"[#;].*", "", text).split("[image]")[1:], 1):
        name = re.search(r"\[(.*)\]\s+camera matrix", part)
        found = dict(
            re.findall(rf"^\s*(width|height|camera matrix|distortion){_NUMBERS}", part, re.MULTILINE)
        )
        lists = {"k": found.pop("camera matrix", "").split(), "d": found.pop("distortion", "").split()}
        cameras[name[1] if name else f"camera {number}"] = found | {
            key: row for key, row in lists.items() if row
        }
    return cameras


def _realsense(text: str) -> dict[str, Any]:
    """What `rs-enumerate-devices -c` prints of each stream, or what pyrealsense2 prints of one."""
    printed = r"\[ *(\d+)x(\d+) +p\[(\S+) (\S+)\] +f\[(\S+) (\S+)\] +([\w -]+?) +\[(.*?)\] *\]"
    keys = ("width", "height", "ppx", "ppy", "fx", "fy", "distortion_model", "coeffs")
    streams = {
        f"stream {number}": dict(zip(keys, (*values, coefficients.split()), strict=True))
        for number, (*values, coefficients) in enumerate(re.findall(printed, text), 1)
    }
    for number, part in enumerate(re.split(r"Intrinsic of ", text)[1:], 1):
        found = re.findall(r"^\s*(Width|Height|PP[XY]|F[xy]|Distortion|Coeffs):(.*)", part, re.MULTILINE)
        values = {key.lower(): value.strip() for key, value in found}
        values |= {
            "distortion_model": values.pop("distortion", ""),
            "coeffs": values.get("coeffs", "").split(),
        }
        streams[f"{part.splitlines()[0].split('/')[0].strip()} ({number})"] = values
    return streams


def _archive(path: Path) -> Any:
    """camera_calibration's calibrationdata.tar.gz, in which the result lies among the images."""
    require(tarfile.is_tarfile(path), f"{path} is not a whole tar archive. Unpack it, or copy it again.")
    with tarfile.open(path) as archive:
        members = {Path(member.name).name: member for member in archive if member.isfile()}
        require(
            "left.yaml" not in members,
            f"{path} holds a stereo pair. Unpack it, and give left.yaml or right.yaml.",
        )
        member = members.get("ost.yaml") or members.get("ost.txt")
        if member is None or (file := archive.extractfile(member)) is None:
            raise SlotpushError(f"{path} holds no ost.yaml or ost.txt. Unpack it, and give the lens's file.")
        _check_size(member.size, path)
        return _text(decode_text(file.read(), path), path)


def _numpy(path: Path) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()), path)
        for name in archive.namelist():
            try:
                with archive.open(name) as file:
                    arrays[name.removesuffix(".npy")] = np.lib.format.read_array(
                        file, allow_pickle=False
                    ).tolist()
            except ValueError:  # pickled, as each view's pose often is; a lens needs none of those
                arrays[name.removesuffix(".npy")] = None
    return arrays


def _matlab(path: Path) -> Any:
    from scipy.io import loadmat  # slow to import, and seldom needed

    try:
        content = loadmat(path, simplify_cells=True)
    except Exception:  # SciPy's parser raises every kind
        content = None
    require(
        content and ("__function_workspace__" not in content or any(_cameras(content, ""))),
        f"{path} is damaged, is a version 7.3 MAT-file, or holds an object that only MATLAB can open. In "
        "MATLAB, run: lens = toStruct(cameraParams); save('lens.mat', 'lens', '-v7')",
    )
    return content
