"""A table in MuJoCo. Its physics, renderer and objects share nothing with the simulator that we train on."""

import os
from dataclasses import dataclass

os.environ.setdefault("MUJOCO_GL", "osmesa")

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from slotpush.core.camera.calibration import Calibration
from slotpush.core.setup import Pusher

PARKED = (0.0, 5.0)  # the rod's place, far out of view
SETTLE = 0.3  # s
NOISE, DEPTH_NOISE = 2.0, 0.001  # grey levels, and metres at a distance of 1 m
_WORDS = ("TEA", "OATS", "SOUP", "RICE", "MINT", "250 g", "BEANS", "No. 7")


@dataclass(frozen=True)
class Item:
    geoms: tuple[str, ...]  # MJCF attributes, about the point of the table under the footprint's centroid
    radius: float
    symmetry: int  # 0 for a round one
    texture: np.ndarray


def _box(width: float, depth: float, height: float, x: float = 0.0, y: float = 0.0) -> str:
    return f'type="box" size="{width / 2} {depth / 2} {height / 2}" pos="{x} {y} {height / 2}"'


def _cylinder(radius: float, height: float) -> str:
    return f'type="cylinder" size="{radius} {height / 2}" pos="0 0 {height / 2}"'


def _color(hue: float, rng: np.random.Generator) -> list[int]:
    hsv = np.uint8([[[180 * (hue % 1), rng.uniform(130, 240), rng.uniform(120, 235)]]])
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)[0, 0].tolist()


def package(hue: float, rng: np.random.Generator) -> Item:
    """A printed box or can, with a band, a logo and two words on each face."""
    face = np.full((128, 128, 3), _color(hue, rng), np.uint8)
    top = rng.integers(10, 90)
    face[top : top + rng.integers(12, 36)] = _color(rng.random(), rng) if rng.random() < 0.5 else 240
    centre, axes = rng.integers(30, 98, 2).tolist(), rng.integers(10, 28, 2).tolist()
    cv2.ellipse(face, centre, axes, 0, 0, 360, _color(rng.random(), rng), -1)
    for row, word in zip((45, 105), rng.choice(_WORDS, 2), strict=True):
        cv2.putText(
            face, str(word), (10, row), cv2.FONT_HERSHEY_SIMPLEX, 1, [int(rng.choice([20, 245]))] * 3, 2
        )
    if rng.random() < 0.4:
        radius = rng.uniform(0.026, 0.04)
        return Item((_cylinder(radius, rng.uniform(0.035, 0.11)),), radius, 0, face)
    width, depth = rng.uniform(0.08, 0.12), rng.uniform(0.04, 0.065)
    return Item((_box(width, depth, rng.uniform(0.025, 0.08)),), np.hypot(width, depth) / 2, 2, face)


def block(hue: float, rng: np.random.Generator) -> Item:
    """A toy block of one colour: a square, a bar, a disc or an L."""
    face = np.full((8, 8, 3), _color(hue, rng), np.uint8)
    unit, height = rng.uniform(0.024, 0.032), rng.uniform(0.02, 0.035)
    # An L of four squares has its centroid a quarter of one from the middle of its long arm, on each axis.
    ell = (
        _box(3 * unit, unit, height, unit / 4, -unit / 4),
        _box(unit, unit, height, -0.75 * unit, 0.75 * unit),
    )
    return (
        Item((_box(2 * unit, 2 * unit, height),), 1.42 * unit, 4, face),
        Item((_box(3 * unit, 1.2 * unit, height),), 1.62 * unit, 2, face),
        Item((_cylinder(unit, height),), unit, 0, face),
        Item(ell, 1.91 * unit, 1, face),
    )[rng.integers(4)]


def _wood(rng: np.random.Generator) -> np.ndarray:
    grain = cv2.resize(rng.normal(1, 0.05, (160, 8)), (512, 512), interpolation=cv2.INTER_CUBIC)
    return (grain[..., None] * rng.uniform(0.75, 1.05) * (200, 175, 140)).clip(0, 255).astype(np.uint8)


def _words(numbers: object) -> str:
    return " ".join(map(str, np.ravel(numbers)))


def _mjcf(items: list[Item], camera: Calibration, pusher: Pusher, rng: np.random.Generator) -> str:
    lens = camera.intrinsics
    # MuJoCo's cameras look along -z, with y up.
    x, y, z, w = (camera.camera_pose.rotation * Rotation.from_euler("x", np.pi)).as_quat()
    lamp = np.r_[rng.uniform(-1, 1, 2), 2]
    materials = "".join(
        f'<texture name="t{n}" type="cube" file="{n}.png"/><material name="m{n}" texture="t{n}"/>'
        for n in range(len(items))
    )
    bodies = "".join(
        "<body><freejoint/>" + "".join(f'<geom {geom} material="m{n}"/>' for geom in item.geoms) + "</body>"
        for n, item in enumerate(items)
    )
    return f"""<mujoco>
      <option timestep="0.002" integrator="implicitfast" cone="elliptic"/>
      <statistic extent="1" center="0 0 0"/>
      <visual>
        <global offwidth="{lens.width}" offheight="{lens.height}"/><quality shadowsize="2048"/>
        <headlight ambient=".45 .45 .45" diffuse=".15 .15 .15" specular="0 0 0"/>
        <map znear="0.4" zfar="5" shadowscale="1"/>
      </visual>
      <default><geom density="400" friction="{rng.uniform(0.25, 0.5)}" solref="0.005 1"/></default>
      <asset>
        <texture name="wood" type="2d" file="wood.png"/><material name="wood" texture="wood"/>{materials}
      </asset>
      <worldbody>
        <light cutoff="40" exponent="2" pos="{_words(lamp)}" dir="{_words(-lamp)}" diffuse=".5 .5 .5"/>
        <camera pos="{_words(camera.camera_position)}" quat="{w} {x} {y} {z}"
                fovy="{np.degrees(2 * np.arctan(lens.height / 2 / lens.fy))}"/>
        <geom type="plane" size="1.2 1.2 1" material="wood"/>
        <body name="rod">
          <joint name="x" type="slide" axis="1 0 0"/><joint name="y" type="slide" axis="0 1 0"/>
          <geom name="rod" type="cylinder" size="{pusher.radius} 0.1" mass="1"
                pos="0 0 {pusher.push_height + 0.1}"/>
        </body>
        {bodies}
      </worldbody>
      <actuator><position joint="x" kp="20000" kv="280"/><position joint="y" kp="20000" kv="280"/></actuator>
    </mujoco>"""


class World:
    """`camera` is a pinhole with its optical centre in the middle of the frame."""

    def __init__(
        self, items: list[Item], camera: Calibration, pusher: Pusher, rng: np.random.Generator
    ) -> None:
        pictures = {"wood": _wood(rng)} | {str(n): item.texture for n, item in enumerate(items)}
        files = {
            f"{name}.png": cv2.imencode(".png", rgb[..., ::-1])[1].tobytes() for name, rgb in pictures.items()
        }
        self._model = mujoco.MjModel.from_xml_string(_mjcf(items, camera, pusher, rng), files)
        self._data = mujoco.MjData(self._model)
        self._renderer = mujoco.Renderer(self._model, *camera.intrinsics.shape)
        self._speed, self._rng = pusher.speed, rng

    def close(self) -> None:
        self._renderer.close()

    def arrange(self, poses: np.ndarray) -> None:
        x, y, yaw = poses.T
        self._data.qpos[2:] = np.c_[x, y, 0 * x, np.cos(yaw / 2), 0 * x, 0 * x, np.sin(yaw / 2)].ravel()
        self._data.qvel[:] = 0
        self._park()

    @property
    def poses(self) -> np.ndarray:
        forward = self._data.xmat[2:].reshape(-1, 3, 3)[:, :, 0]
        return np.c_[self._data.xpos[2:, :2], np.arctan2(forward[:, 1], forward[:, 0])]

    @property
    def toppled(self) -> bool:
        return bool((self._data.xmat[2:, 8] < 0.9).any())

    def push(self, push: tuple[float, ...]) -> bool:
        """False, and nothing moves, if the rod would come down on an object."""
        start, end = np.reshape(push, (2, 2))
        self._put_rod(start)
        clear = self._model.geom("rod").id not in self._data.contact.geom
        if clear:
            steps = np.linalg.norm(end - start) / self._speed / self._model.opt.timestep
            for place in np.r_[np.linspace(start, end, int(steps) + 2), [end] * 50]:
                self._data.ctrl[:] = place
                mujoco.mj_step(self._model, self._data)
        self._park()
        return clear

    def look(self, with_depth: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """A noisy frame, and depth in millimetres whose noise grows with the square of the distance."""
        self._renderer.update_scene(self._data, 0)
        image = self._rng.normal(cv2.GaussianBlur(self._renderer.render(), (0, 0), 0.6), NOISE)
        depth = None
        if with_depth:
            self._renderer.enable_depth_rendering()
            metres = self._renderer.render()
            self._renderer.disable_depth_rendering()
            depth = np.round(1000 * self._rng.normal(metres, DEPTH_NOISE * metres**2)).astype(np.uint16)
        return image.round().clip(0, 255).astype(np.uint8), depth

    def _put_rod(self, place: object) -> None:
        self._data.qpos[:2] = self._data.ctrl[:] = place
        self._data.qvel[:2] = 0
        mujoco.mj_forward(self._model, self._data)

    def _park(self) -> None:
        self._put_rod(PARKED)
        mujoco.mj_step(self._model, self._data, round(SETTLE / self._model.opt.timestep))
