"""One lens, as each tool saves it."""

import io
import json
import pickle
import tarfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from scipy.io import savemat

from slotpush import SlotpushError
from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.camera.lens_files import read_lens

K = np.array([[700, 0, 430.5], [0, 704, 236.25], [0, 0, 1]])
D = [-0.25, 0.125, 0.001, -0.002, 0.0]
LENS = Intrinsics(848, 480, 700, 704, 430.5, 236.25, "plumb_bob", tuple(D))
PINHOLE = replace(LENS, distortion=(0,) * 5)
FISHEYE = replace(LENS, model="equidistant", distortion=tuple(D[:4]))
SIZE = {"image_width": 848, "image_height": 480}
FOCAL = {"width": 848, "height": 480, "fx": 700, "fy": 704}
ROS = {
    **SIZE,
    "camera_matrix": {"rows": 3, "cols": 3, "data": K.ravel().tolist()},
    "distortion_model": "plumb_bob",
    "distortion_coefficients": {"rows": 1, "cols": 5, "data": D},
}
KALIBR = {
    "camera_model": "pinhole",
    "intrinsics": [700, 704, 430.5, 236.25],
    "distortion_model": "radtan",
    "distortion_coeffs": D[:4],
    "resolution": [848, 480],
}
ONE_BASED = K + np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]])
MATLAB = {"RadialDistortion": D[:2], "TangentialDistortion": D[2:4], "ImageSize": [480, 848]}
INI = """# oST version 5.0 parameters

[image]

width
848

height
480

[narrow_stereo]

camera matrix
700.000000 0.000000 430.500000
0.000000 704.000000 236.250000
0.000000 0.000000 1.000000

distortion
-0.250000 0.125000 0.001000 -0.002000 0.000000

rectification
1 0 0
0 1 0
0 0 1
"""
LOST = "A message was lost!!!\n\ttotal count change:2\n\ttotal count: 2---\n"


def echo(second=1, keys="kd", k=K, **changes):
    message = {"header": {"stamp": {"sec": second}}, "height": 480, "width": 848}
    message |= {"distortion_model": "plumb_bob", keys[1]: D, keys[0]: np.ravel(k).tolist(), **changes}
    return (
        yaml.safe_dump(message, sort_keys=False, default_flow_style=None if keys == "KD" else False) + "---\n"
    )


def stream(name, width, fx, model="Brown Conrady", d=D):
    values = {"Width": width, "Height": 480, "PPX": 430.5, "PPY": 236.25, "Fx": fx, "Fy": 704}
    values |= {"Distortion": model, "Coeffs": "  \t".join(map(str, d)), "FOV (deg)": "62.4 x 37.6"}
    lines = "".join(f"  {key}:   \t{value}\n" for key, value in values.items())
    return f' Intrinsic of "{name}" / {width}x480 / {{RGB8/BGR8}}\n{lines}\n'


def storage(suffix, **content):
    file = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    file.write("calibration_time", "Mon 3 May 10:15:00")
    file.writeComment("flags: +fix_k4 +fix_k5")
    for key, value in content.items():
        file.write(key, value)
    return file.releaseAndGetString()


def archive(**files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name.replace("_", "."))
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def binary(save, *content, **named):
    save(data := io.BytesIO(), *content, **named)
    return data.getvalue()


@pytest.fixture
def read(tmp_path):
    def saved_and_read(name, content, shape=(480, 848)):
        if isinstance(content, dict):
            content = json.dumps(content, indent="\t") if name.endswith(".json") else yaml.safe_dump(content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_lens(tmp_path / name, shape)

    return saved_and_read


OPENCV = {**SIZE, "camera_matrix": K, "distortion_coefficients": np.c_[D]}
OPENCV_4 = "%YAML:1.0\n" + storage(".yml", **OPENCV).partition("\n")[2]
SAME = {
    "opencv.yml": storage(".yml", **OPENCV),
    "opencv4.yml": OPENCV_4,
    "opencv4-windows.yml": OPENCV_4.replace("\n", "\r\n").encode("utf-8-sig"),
    "commented.yml": f"# Caméra du haut\n{OPENCV_4}",
    "opencv.xml": storage(".xml", **OPENCV),
    "opencv.json": storage(".json", **OPENCV),
    "opencv2.xml": storage(
        ".xml", image_Width=848, image_Height=480, Camera_Matrix=K, Distortion_Coefficients=np.c_[D]
    ),
    "interactive.xml": storage(".xml", cameraMatrix=K, dist_coeffs=np.array([D + [0] * 9])).replace(
        "<cameraMatrix", "<cameraResolution>\n  848 480</cameraResolution>\n<cameraMatrix"
    ),
    "not-fisheye.xml": storage(".xml", **OPENCV | {"distortion_coefficients": np.c_[D[:4]]}, fisheye_model=0),
    "rows.yaml": {**SIZE, "camera_matrix": K.tolist(), "distortion_coefficients": [D]},
    "ost.txt": INI,
    "camera.ini": "[externals]\ntranslation\n0 0 0\n" + INI.replace("\n", "\r\n"),
    "calibrationdata.tar.gz": archive(left0000_png="", ost_txt="", ost_yaml=yaml.safe_dump(ROS)),
    "old.tar.gz": archive(ost_txt=INI),
    "ros2.yaml": echo(),
    "ros1.txt": "WARNING: no messages received and simulated time is active.\nIs /clock being published?\n"
    + echo(keys="KD"),
    "lost.yaml": LOST + echo() + LOST,
    "powershell.yaml": (LOST + echo()).replace("\n", "\r\n").encode("utf-16"),
    "interrupted.yaml": echo(1) + LOST + echo(2) + echo(3)[:150],
    "binned.yaml": echo(
        k=[1400, 0, 861.5, 0, 1408, 473, 0, 0, 1], width=1696, height=960, binning_x=2, binning_y=2
    ),
    "cropped.yaml": echo(
        k=K + np.array([[0, 0, 100], [0, 0, 60], [0, 0, 0]]),
        width=1280,
        height=720,
        roi={"x_offset": 100, "y_offset": 60, "height": 480, "width": 848},
    ),
    "camchain.yaml": {"cam0": KALIBR | {"resolution": [752, 480]}, "cam1": KALIBR},
    "enumerated.txt": "Device info: \n    Name   : \tIntel RealSense D435\n"
    + stream("Depth", 848, 420)
    + stream("Color", 640, 600)
    + stream("Color", 848, 700),
    "printed.txt": "[ 848x480  p[430.5 236.25]  f[700 704]  Brown Conrady [-0.25 0.125 0.001 -0.002 0] ]\n",
    "realsense.json": {
        **FOCAL,
        "ppx": 430.5,
        "ppy": 236.25,
        "model": "distortion.brown_conrady",
        "coeffs": D,
    },
    "matlab.json": {"IntrinsicMatrix": ONE_BASED.T.tolist(), **MATLAB},
    "matlab.mat": binary(savemat, {"lens": {"K": ONE_BASED, **MATLAB}}),
    "intrinsics.json": {"FocalLength": [700, 704], "PrincipalPoint": [431.5, 237.25], "Skew": 0, **MATLAB},
    "toolbox.mat": binary(savemat, {"fc": [700, 704], "cc": [430.5, 236.25], "kc": D, "nx": 848, "ny": 480}),
    "orb-slam.yaml": "%YAML:1.0\n"
    + "".join(
        f"Camera.{key}: {value}\n"
        for key, value in (
            FOCAL | {"cx": 430.5, "cy": 236.25} | dict(zip(("k1", "k2", "p1", "p2"), D, strict=False))
        ).items()
    ),
    "shape.npz": binary(np.savez, K=K, D=D, image_shape=(480, 848, 3)),
    "script.json": {**FOCAL, "ppx": 430.5, "ppy": 236.25, "dist": D},
    "listed.json": {"cameras": [ROS]},
    "sections.json": {"depth": ROS | {"camera_matrix": [9] * 9}, "color": ROS},
}


@pytest.mark.parametrize("name", SAME)
def test_every_tools_file_gives_the_same_lens(read, name):
    assert read(name, SAME[name]) == LENS


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.yaml", {"cam0": KALIBR | {"distortion_model": "equidistant"}}, FISHEYE),
        (
            "a.xml",
            storage(".xml", **OPENCV | {"distortion_coefficients": np.c_[D[:4]]}, fisheye_model=1),
            FISHEYE,
        ),
        ("a.json", {**FOCAL, "cx": 430.5, "cy": 236.25}, PINHOLE),
        ("a.json", {"width": 848, "height": 480, "intrinsic_matrix": K.T.ravel().tolist()}, PINHOLE),
        ("a.txt", stream("Color", 848, 700, "Inverse Brown Conrady", [0] * 5), PINHOLE),
        (
            "ost.txt",
            INI.replace("-0.002000 0.000000", "-0.002 0 0.5 0 0"),
            replace(LENS, model="rational_polynomial", distortion=(*D, 0.5, 0, 0)),
        ),
    ],
    ids=["kalibr", "opencv", "pinhole", "open3d", "realsense", "rational"],
)
def test_the_model_is_the_one_that_the_file_implies(read, name, content, expected):
    assert read(name, content) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.npz", binary(np.savez, mtx=K, dist=[D], rvecs=np.array([[1], [2, 3]], object))),
        ("a.json", {"camera_matrix": K.tolist(), "dist_coeff": [D]}),
    ],
    ids=["npz", "json"],
)
def test_a_file_with_no_size_takes_the_frames_only_if_its_centre_fits(read, name, content):
    with pytest.warns(UserWarning, match="taken to be 848 x 480"):
        assert read(name, content) == LENS
    with pytest.raises(SlotpushError, match="middle of the 1280 x 720 frame"):
        read(name, content, (720, 1280))


FORMATS = "no lens in a format.*ROS.*OpenCV"
REFUSED = {
    "four.yaml": ({**SIZE, "K": K.tolist(), "D": D[:4]}, "Add `distortion_model`: `equidistant`"),
    "four.txt": (INI.replace("-0.002000 0.000000", "-0.002"), "give its ost.yaml"),
    "lost.json": ({**SIZE, "mtx": K.tolist(), "lens": D}, "`distortion_coefficients` is missing"),
    "prism.json": ({**SIZE, "mtx": K.tolist(), "dist": [*D, 0, 0, 0, 0.1, 0, 0, 0]}, "thin-prism"),
    "skew.yaml": (ROS | {"camera_matrix": [700, 9, 430, 0, 704, 236, 0, 0, 1]}, "skew of 9"),
    "pair.yaml": ({"cam0": KALIBR, "cam1": KALIBR}, "several cameras: cam0, cam1"),
    "pair.txt": (INI + INI.replace("narrow", "wide"), "several cameras"),
    "pair.tar.gz": (archive(left_yaml="", right_yaml="", ost_txt=INI), "stereo pair"),
    "omni.yaml": ({"cam0": KALIBR | {"camera_model": "omni"}}, "not a pinhole"),
    "sphere.yaml": ({"cam0": KALIBR | {"camera_model": "ds", "intrinsics": [1] * 6}}, "not a pinhole"),
    "fov.yaml": ({"cam0": KALIBR | {"distortion_model": "fov"}}, "Choose from: plumb_bob"),
    "scaramuzza.json": ({"MappingCoefficients": [1, 2, 3, 4]}, FORMATS),
    "changed.yaml": (echo() + echo(width=640), "messages that differ"),
    "inverse.txt": (stream("Color", 848, 700, "Inverse Brown Conrady"), "inverse Brown-Conrady"),
    "sizes.txt": (stream("Color", 640, 600) + stream("Color", 424, 400), "no lens for frames of 848 x 480"),
    "viewer.json": ({"rectified.0.fx": "957"}, FORMATS),
    "short.xml": (SAME["opencv.xml"][:300], "cut short"),
    "short.npz": (SAME["shape.npz"][:300], "cut short"),
    "short.tar.gz": (SAME["old.tar.gz"][:100], "again"),
    "short.mat": (SAME["matlab.mat"][:200], "damaged"),
    "matrix.npy": (binary(np.save, K), FORMATS),
    "orbbec.ini": ("[ColorIntrinsic]\nfx = 600\n\n[ColorDistortion]\nk1 = -0.1\n", FORMATS),
    "zed.conf": ("[LEFT_CAM_HD]\nfx=702.4\nk1=-0.17\n\n[STEREO]\nBaseline=119.93\n", FORMATS),
    "metashape.xml": ("<calibration>\n<f>700</f>\n</calibration>\n", FORMATS),
    "colmap.txt": ("# Number of cameras: 1\n1 PINHOLE 848 480 700 704 430 236\n", FORMATS),
    "photo.png": (cv2.imencode(".png", np.eye(3, dtype=np.uint8))[1].tobytes(), FORMATS),
    "apart.json": (
        {"intrinsics": {**FOCAL, "cx": 430.5, "cy": 236.25}, "distortion": {"k1": -0.25}},
        "`distortion_coefficients` is missing",
    ),
    "stereo.yaml": (SAME["orb-slam.yaml"] + "Camera2.fx: 701\n", "several cameras"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_an_ambiguous_or_damaged_file_is_refused_with_its_cause(read, name):
    content, cause = REFUSED[name]
    with pytest.raises(SlotpushError, match=f"{name}.*{cause}"):
        read(name, content)


@pytest.mark.parametrize("name", ["a.pkl", "a.npz", "a.dat"])
def test_nothing_is_unpickled(read, tmp_path, name):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(SlotpushError):
        read(name, binary(np.savez, mtx=np.array([Trap()])) if name == "a.npz" else pickle.dumps(Trap()))
    assert not (tmp_path / "ran").exists()
