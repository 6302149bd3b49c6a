"""Arms, hands and wrong pictures, painted over training crops so that the encoder learns to flag them."""

from typing import NamedTuple

import cv2
import numpy as np

from slotpush.world_model.encoder.flat import FOREIGN

ARM_SHARE = 0.13
JUNK_SHARE = 0.015
WIDE_CROP = 128  # pixels; in a smaller crop, a plain slab cannot be told from part of a large object
SKINS = np.array([(255, 219, 180), (226, 172, 135), (190, 135, 100), (140, 90, 60), (80, 52, 38)])


class _Link(NamedTuple):
    """Points are complex pixels."""

    start: complex
    end: complex
    width: float
    color: np.ndarray


def intrude(image: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> None:
    """Now and then, paint something foreign into a square crop and its labels."""
    chance, side = rng.random(), len(image)
    if chance < JUNK_SHARE:
        # Some cover only a part, or the encoder would flag all the table round anything busy.
        left, top = rng.integers(side // 2, size=2) * (rng.random() < 0.6)
        image[top:, left:], labels[top:, left:] = _junk(side, rng)[top:, left:], FOREIGN
    elif chance < JUNK_SHARE + ARM_SHARE * (1 + 1.5 * (side >= WIDE_CROP)):
        human = rng.random() < 0.3
        flat = side >= WIDE_CROP and rng.random() < 0.25
        fitted = not human and not flat and rng.random() < 0.8
        for link in _arm(side, human, flat, fitted, rng):
            _draw(image, labels, link, flat, fitted, rng)


def _junk(side: int, rng: np.random.Generator) -> np.ndarray:
    """Static, blocks or clouds of strong contrast."""
    cells = int(side / rng.choice([1, 1, 2, 4, 8, 16]))
    noise = rng.integers(0, 256, (cells, cells, rng.choice([1, 3, 3])), np.uint8)
    sharp = cv2.INTER_NEAREST if rng.random() < 0.5 else cv2.INTER_CUBIC
    return np.atleast_3d(cv2.resize(noise, (side, side), interpolation=sharp))


def _arm(side: int, human: bool, flat: bool, fitted: bool, rng: np.random.Generator) -> list[_Link]:
    """A limb that comes in from outside the crop and ends in a rod, a gripper, fingers or nothing."""
    wrist = complex(*rng.uniform(0.1, 0.9, 2)) * side
    heading, width = np.exp(2j * np.pi * rng.random()), rng.uniform(20, 45 if human else 75)
    if flat:  # it must be longer than any object, so it ends past the middle
        past = rng.uniform(20, 50) - (side - WIDE_CROP) * rng.random() / 2
        wrist = complex(side, side) / 2 + heading * past
    skin = SKINS[rng.integers(len(SKINS))] * rng.uniform(0.9, 1.05, 3)
    links, fittings = [], []
    for _ in range(rng.integers(3, 6) if human else rng.choice([0, 1, 1, 2])):
        root = wrist + heading * (1j * width * rng.uniform(-0.35, 0.35) - 2)
        tip = root + heading * np.exp(1j * rng.normal(0, 0.25)) * rng.uniform(20, 65)
        links.append(_Link(root, tip, rng.uniform(6, 10 if human else 22), skin if human else _paint(rng)))
    color = skin if human else _paint(rng)
    for last in (False, False, True):
        length = 2 * side if last else rng.uniform(15, 70)
        links.append(_Link(wrist - heading * length, wrist, width, color))
        for _ in range(fitted * rng.integers(3)):  # plugs, brackets and cables
            root = wrist + heading * complex(-rng.uniform(0, min(length, 70)), rng.uniform(-0.5, 0.5) * width)
            tip = root + rng.uniform(4, 28) * np.exp(2j * np.pi * rng.random())
            fittings.append(_Link(root, tip, rng.uniform(2, 9), _paint(rng)))
        wrist -= heading * length
        if not flat:
            heading, width = heading * np.exp(1j * rng.normal(0, 0.2)), width * rng.uniform(0.9, 1.3)
            color = color if rng.random() < (0.8 if human else 0.3) else _paint(rng)
    return links + fittings


def _draw(
    image: np.ndarray, labels: np.ndarray, link: _Link, flat: bool, fitted: bool, rng: np.random.Generator
) -> None:
    """A shaded cylinder with round ends. A fitted one has rings, and the streaks of polished metal."""
    steps, length = np.arange(len(image), dtype=np.float32), abs(link.end - link.start)
    places = np.add.outer(1j * steps, steps) - np.complex64(link.start)
    local = places * np.complex64(length / (link.end - link.start))
    across, cap = local.imag / (link.width / 2), link.width * rng.choice([0.05, 0.25, 0.5])
    inside = across**2 + (np.maximum(np.abs(local.real - length / 2) - length / 2, 0) / cap) ** 2 < 1
    across = across[inside]
    along = length - local.real[inside] - cap * across**2
    paint = np.tile(link.color, (len(across), 1))
    light = 1 - (not flat) * rng.uniform(0.1, 0.4) * (across - rng.uniform(-0.5, 0.5)) ** 2
    if fitted:
        for _ in range(rng.integers(4)):
            paint[np.abs(along - rng.uniform(-cap, 50)) < rng.uniform(0.5, 5)] = _paint(rng)
        knots = rng.integers(3, 12)
        streaks = rng.normal(0, rng.choice([0.05, 0.15, 0.35]), knots)
        light *= np.exp(np.interp(across, np.linspace(-1, 1, knots), streaks))
    image[inside], labels[inside] = np.clip(light[:, None] * paint, 0, 255), FOREIGN


def _paint(rng: np.random.Generator) -> np.ndarray:
    """Robots are mostly white, grey or black, in the tint of the light, and sleeves any colour."""
    if rng.random() < 0.25:
        return rng.uniform(0, 255, 3)
    return rng.uniform(15, 255) * rng.uniform(0.75, 1.05, 3)
