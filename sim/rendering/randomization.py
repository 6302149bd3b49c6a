"""A look: all that stays the same in one episode's frames, from the camera to the table's grain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.special import ndtri

from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.images import Image
from slotpush.core.setup import Setup
from slotpush.sim.objects.part import Part
from slotpush.sim.physics import TABLE_COLOR
from slotpush.sim.rendering.background import Lamp, random_backdrop
from slotpush.sim.rendering.cameras import miscalibrated, random_camera
from slotpush.sim.rendering.table_tops import clouds

LOOKS = ("plain", "randomized")
# From a low window to a ceiling lamp; from a dim room to highlights that start to clip.
ELEVATION_RANGE = (np.radians(30), np.radians(90))
EXPOSURE_RANGE = (0.6, 1.25)
GAMMA_RANGE = (0.75, 1.3)
TINT = 0.06  # the deviation of each channel's gain: a wrong white balance
FLICKER = 0.015  # the deviation of the exposure from frame to frame
BLUR_RANGE = (0.3, 1.5)  # raw pixels
NOISE_RANGE = (0.5, 10.0)  # grey levels
FRICTION_RANGE = (0.6, 1.6)  # times each object's own
MASS_RANGE = (0.5, 2.0)
_UNIT_GAIN = 128
# Turns random bytes into noise, ten times faster than drawing it.
_NORMAL = ndtri((np.arange(256) + 0.5) / 256)


@dataclass(frozen=True)
class Sensor:
    """What uneven light, the lens and the chip do to a frame."""

    gain: Image  # for each pixel and channel
    gamma: float
    blur: float
    noise: float
    rng: np.random.Generator

    def expose(self, frame: Image) -> Image:
        lit = cv2.multiply(frame, self.gain, scale=self.rng.normal(1, FLICKER) / _UNIT_GAIN)
        curve = np.round(255 * np.linspace(0, 1, 256) ** self.gamma).astype(np.uint8)
        toned = cv2.LUT(cv2.GaussianBlur(lit, (0, 0), self.blur), curve)
        draws = self.rng.bit_generator.random_raw(-(-frame.size // 8)).view(np.uint8)[: frame.size]
        grain = cv2.LUT(draws.reshape(frame.shape), np.round(128 + self.noise * _NORMAL).astype(np.uint8))
        return np.asarray(cv2.addWeighted(toned, 1, grain, 1, -128), np.uint8)


@dataclass(frozen=True)
class Look:
    calibration: Calibration  # what frames are rectified with
    camera: Calibration  # what they are taken with
    backdrop: Image
    lamp: Lamp
    sensor: Sensor | None


def plain_look(calibration: Calibration) -> Look:
    backdrop = np.tile(np.array(TABLE_COLOR, np.uint8), (*calibration.intrinsics.shape, 1))
    return Look(calibration, calibration, backdrop, Lamp(), None)


def random_look(setup: Setup, parts: Sequence[Part], rng: np.random.Generator) -> Look:
    calibration = setup.calibration or random_camera(setup.workspace, rng)
    camera, lamp = miscalibrated(calibration, rng), _random_lamp(rng)
    backdrop = random_backdrop(camera, setup.workspace, lamp, [part.color for part in parts], rng)
    sensor = Sensor(
        _random_gain(camera.intrinsics.shape, rng),
        _log_uniform(GAMMA_RANGE, rng),
        _log_uniform(BLUR_RANGE, rng),
        _log_uniform(NOISE_RANGE, rng),
        rng,
    )
    return Look(calibration, camera, backdrop, lamp, sensor)


def random_materials(parts: Sequence[Part], rng: np.random.Generator) -> list[Part]:
    return [
        replace(
            part,
            friction=part.friction * _log_uniform(FRICTION_RANGE, rng),
            mass=part.mass * _log_uniform(MASS_RANGE, rng),
        )
        for part in parts
    ]


def _random_lamp(rng: np.random.Generator) -> Lamp:
    elevation, azimuth = rng.uniform(*ELEVATION_RANGE), rng.uniform(-np.pi, np.pi)
    direction = (np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation))
    direct = rng.uniform(0.1, 0.55)
    return Lamp(direction, direct, rng.uniform(0.65, 1), direct * rng.uniform(0.4, 1), rng.uniform(0, 0.015))


def _random_gain(shape: tuple[int, int], rng: np.random.Generator) -> Image:
    """Exposure and tint, with a slope of light, dark corners, and sometimes something's broad shadow."""
    size = 64
    x, y = np.meshgrid(*[np.linspace(-1, 1, size)] * 2)
    slope = rng.normal(0, 0.12, 2)
    light = np.exp(slope[0] * x + slope[1] * y + rng.uniform(0, 0.08) * clouds(rng, 4, 4, size))
    light *= 1 - rng.uniform(0, 0.15) * (x * x + y * y)
    if rng.random() < 0.3:
        edge = np.tanh((clouds(rng, 3, 3, size) - 0.4) * rng.uniform(2, 15))
        light *= 1 - rng.uniform(0.1, 0.35) * (edge + 1) / 2
    gain = light[..., None] * rng.uniform(*EXPOSURE_RANGE) * rng.normal(1, TINT, 3)
    return np.asarray(cv2.resize((gain * _UNIT_GAIN).clip(0, 255).astype(np.uint8), shape[::-1]), np.uint8)


def _log_uniform(limits: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(limits))))
