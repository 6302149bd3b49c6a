"""Changes to training frames, so that the slot encoder meets more than the simulator drew."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from slotpush.world_model.data.occluders import WIDE_CROP

PASTE_SHARE = 0.4
RIM_SHARE = 0.3
PASTED_LABEL = 200
MIN_CONTRAST = 40  # of 255; a pasted object this like the table would be a wrong label
LIGHTS = 16  # random numbers that relight one image


def crop(
    frame: tuple[np.ndarray, np.ndarray],
    donor: tuple[np.ndarray, np.ndarray],
    side: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """A square about some object, turned or mirrored, perhaps with one of the donor's objects added."""
    labels = frame[1]
    spots = np.argwhere(labels[::4, ::4]) * 4
    centre = spots[rng.integers(len(spots))] if len(spots) else np.array(labels.shape) // 2
    top, left = np.clip(centre - side // 2 + rng.integers(-16, 17, 2), 0, np.array(labels.shape) - side)
    turns, mirror = int(rng.integers(4)), rng.choice([1, -1])
    image, labels = (np.rot90(a[top : top + side, left : left + side], turns)[::mirror].copy() for a in frame)
    if rng.random() < PASTE_SHARE and labels.any() and donor[1].any():
        _paste_touching(image, labels, donor, rng)
    if rng.random() < RIM_SHARE:
        _paint_rim(image, labels, rng)
    return image, labels


def _paint_rim(image: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> None:
    """End the table inside the crop: a strip of what lies beyond it, then the padding of a smaller table."""
    side, padding = len(image), np.median(image[::8, ::8], (0, 1))
    holes = rng.random((side // 3,) * 2) < rng.choice([0, 0.03, 0.15])
    shade = cv2.resize(1 - 0.7 * holes, (side, side)) * cv2.resize(rng.normal(1, 0.12, (4, 4)), (side, side))
    beyond = (shade[..., None] * rng.uniform(0, 255, 3)).clip(0, 255)
    steps, cuts = np.arange(side), []
    for turns in np.flatnonzero(rng.random(4) < 0.35 + 0.35 * (side > WIDE_CROP)).tolist():
        cut, width = rng.choice([0, int(rng.integers(side // 4))]), rng.choice([0, *rng.uniform(1, 18, 2)])
        strip = steps[:, None] < cut + width + np.sign(width) * rng.normal(0, 0.03) * (steps - side / 2)
        strip = np.rot90(strip, turns) & (labels == 0)
        image[strip] = beyond[strip]
        cuts.append((turns, cut))
    for turns, cut in cuts:
        np.rot90(image, -turns)[:cut], np.rot90(labels, -turns)[:cut] = padding, 0


def _paste_touching(
    image: np.ndarray, labels: np.ndarray, donor: tuple[np.ndarray, np.ndarray], rng: np.random.Generator
) -> None:
    """Lay an object against another, often in the same colour: the case that slots find hardest."""
    mask = donor[1] == rng.choice(np.unique(donor[1][donor[1] > 0]))
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if max(width, height) >= len(labels):
        return
    mask, pixels = (a[top : top + height, left : left + width] for a in (mask, donor[0]))
    overlap = cv2.matchTemplate((labels > 0).astype(np.float32), mask.astype(np.float32), cv2.TM_CCORR)
    places = np.argwhere((overlap > 0.5) & (overlap < 6))
    if len(places):
        top, left = places[rng.integers(len(places))]
        window = np.s_[top : top + height, left : left + width]
        touched, free = mask & (labels[window] > 0), mask & (labels[window] == 0)
        neighbour = np.median(image[labels == labels[window][touched][0]], axis=0)
        paint = neighbour[None] if rng.random() < 0.6 else pixels[free]
        if free.any() and np.abs(paint.mean(0) - image[window][free].mean(0)).max() > MIN_CONTRAST:
            image[window][free], labels[window][free] = paint, PASTED_LABEL


def relight(images: Tensor, lights: Tensor, grain: Tensor) -> Tensor:
    """Change colour balance, exposure, shading, sharpness and noise. Half the images change only a little.

    `lights` (B, LIGHTS) and `grain`, shaped like the images, are standard normal noise.
    """
    strong, blur, exposure, noisy, balance, shade = lights[..., None, None].split([1, 1, 1, 1, 3, 9], 1)
    images = images.contiguous()
    strength = torch.where(strong > 0, 1.0, 0.15)
    shading = F.interpolate(shade.reshape(-1, 1, 3, 3), images.shape[2:], mode="bilinear")
    # Three times as fast as avg_pool2d on a CPU.
    blurred = F.pad(images, (1, 1, 1, 1), "replicate")
    blurred = blurred[..., :-2] + blurred[..., 1:-1] + blurred[..., 2:]
    blurred = (blurred[..., :-2, :] + blurred[..., 1:-1, :] + blurred[..., 2:, :]) / 9
    images = torch.lerp(images, blurred, (0.3 * strength * blur).clamp(0, 0.7))
    gain = (strength * (0.12 * exposure + 0.06 * balance + 0.04 * shading - 0.05)).exp()
    return (images * gain + 0.015 * strength * noisy * grain).clamp(0, 1)
