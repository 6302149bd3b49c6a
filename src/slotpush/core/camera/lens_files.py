"""Open a lens calibration, whichever tool wrote it. `lens_keys` makes sense of what it holds."""

import re
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.camera.lens_keys import find_lens
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.echoes import echoed_messages
from slotpush.core.formats.yaml_text import decode_text, parse_yaml

MAX_BYTES = 10_000_000  # OpenCV's samples can store every corner that they found
_NUMBERS = r"((?:\s+[-+.\d]\S*)+)"


def read_lens(path: Path, shape: tuple[int, ...] | None = None) -> Intrinsics:
    """`shape` is that of the camera's frames. It chooses among lenses, and serves where no size is given."""
    require(path.is_file(), f"There is no file at {path}.")
    try:
        return find_lens(_content(path), str(path), shape)
    except SlotpushError:
        raise
    except (ValueError, EOFError, RecursionError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        raise SlotpushError(f"{path} is damaged or cut short ({error}). Copy or save it again.") from error


def _content(path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix in (".gz", ".tgz", ".tar"):
        return _archive(path)
    _check_size(path.stat().st_size, path)
    require(
        suffix not in (".pkl", ".pickle", ".pckl", ".p", ".npy"),
        f"{path} is {'a single array' if suffix == '.npy' else 'a pickle, which could run code if opened'}. "
        "Save the lens with numpy.savez(FILE, camera_matrix=K, distortion_coefficients=D).",
    )
    if suffix == ".npz":
        return _numpy(path)
    return _matlab(path) if suffix == ".mat" else _text(decode_text(path.read_bytes(), path), path)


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
    require(
        not text.lstrip().startswith("<"),
        f"{path} is XML, but not OpenCV's. Export the calibration in OpenCV's format or in ROS's.",
    )
    # JSON is YAML too, but for its tabs.
    return parse_yaml(text.expandtabs(1) if text.lstrip().startswith("{") else text, path)


def _file_storage(text: str, path: Path) -> Any:
    """OpenCV's YAML, XML and JSON are dialects that only its own parser reads in full."""

    def plain(node: cv2.FileNode) -> Any:
        if node.isMap():
            keys = node.keys()
            if {"dt", "data"} <= set(keys):
                return node.mat()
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
        found = re.findall(rf"^\s*(width|height|camera matrix|distortion){_NUMBERS}", part, re.MULTILINE)
        cameras[name[1] if name else f"camera {number}"] = {key: numbers.split() for key, numbers in found}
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
                    arrays[name.removesuffix(".npy")] = np.lib.format.read_array(file, allow_pickle=False)
            except ValueError:  # pickled, as each view's pose often is; a lens needs none of those
                arrays[name.removesuffix(".npy")] = None
    return arrays


def _matlab(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat  # slow to import, and seldom needed

    mend = "In MATLAB, run: lens = toStruct(cameraParams); save('lens.mat', 'lens', '-v7')"
    try:
        content = loadmat(path, simplify_cells=True)
    except Exception as error:  # SciPy's parser raises every kind
        raise SlotpushError(f"{path} is damaged, or is a version 7.3 MAT-file. {mend}") from error
    variables = {name: value for name, value in content.items() if not name.startswith("__")}
    require(
        "__function_workspace__" not in content or any(isinstance(v, dict) for v in variables.values()),
        f"{path} holds a MATLAB object, which only MATLAB can open. {mend}",
    )
    return variables
