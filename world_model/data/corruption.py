"""A still's truth, made as imperfect as what the encoder will be given: depth images and rough masks."""

import zlib
from dataclasses import replace

import cv2
import numpy as np

from slotpush.core.formats.stills import HAND, HEIGHT_UNIT, JUNK, Still
from slotpush.core.geometry import rotate

DEPTH_SHARE = 0.5  # of calibrated stills
SHADOW_SHARE, DIMMED_SHARE = 0.45, 0.3
CELL_AREA = (15, 1500)  # the segmenter's pixels
_BLOCK = np.ones((3, 3), np.uint8)


def varied(still: Still, rng: np.random.Generator | None = None) -> Still:
    """Mirrored, shadowed, dimmed or in other colours, by chance. With no `rng`, always in one way."""
    rng = rng or np.random.default_rng(zlib.crc32(still.footprints.tobytes()))
    still = mirrored(still) if rng.random() < 0.5 else still
    still = shadowed(still, rng)[0] if rng.random() < SHADOW_SHARE else still
    still = dimmed(still, rng) if rng.random() < DIMMED_SHARE else still
    if rng.random() < 0.4 and not (still.labels == HAND).any():
        still = replace(still, image=still.image[..., rng.permutation(3)])
    return still


def mirrored(still: Still) -> Still:
    """Left for right, which keeps a camera that stands below the picture there."""
    eye = still.camera.eye and (-still.camera.eye[0], *still.camera.eye[1:])
    image, labels, height_map = (cv2.flip(m, 1) for m in (still.image, still.labels, still.height_map))
    footprints = still.footprints * np.array([-1, 1], np.float32)
    return Still(
        image, replace(still.camera, eye=eye), still.calibrated, labels, height_map, footprints, still.heights
    )


def shadowed(still: Still, rng: np.random.Generator) -> tuple[Still, np.ndarray]:
    """The still under one more lamp, and its hard shadows, which are what is most often
    taken for an object.
    """
    reach = rotate(np.array([rng.uniform(0.25, 1.3), 0]), rng.uniform(-np.pi, np.pi))
    shadows = np.zeros_like(still.labels)
    for footprint, height in zip(still.footprints[:, ::2], still.heights, strict=True):
        corners = still.camera.to_pixels(np.concatenate([footprint, footprint + reach * height]))
        cv2.fillConvexPoly(shadows, cv2.convexHull(corners.clip(-2000, 2000).astype(np.int32)), (255,))
    shadows[still.labels > 0] = 0
    soft = cv2.GaussianBlur(shadows, (5, 5), rng.uniform(0.4, 1.3))
    lost = rng.uniform(0.2, 0.62) * rng.uniform(0.93, 1.07, 3)
    light = cv2.merge([cv2.convertScaleAbs(soft, alpha=-share, beta=255) for share in lost])
    return replace(still, image=cv2.multiply(still.image, light, scale=1 / 255)), shadows


def stained(still: Still, rng: np.random.Generator) -> tuple[Still, np.ndarray]:
    """The still with dark, patchy stains on its table, which have no walls and cast no shadow."""
    stains, side = np.zeros_like(still.labels), len(still.labels)
    for centre in rng.integers(side, size=(4, 2)):
        radii = rng.uniform(8, 32) * np.array([1, rng.uniform(0.3, 1)])
        arc = cv2.ellipse2Poly(
            centre, radii.astype(int), int(rng.integers(360)), 0, int(rng.uniform(110, 360)), 20
        )
        cv2.fillPoly(stains, [np.array(arc + rng.normal(0, 0.6, np.shape(arc)), np.int32)], (255,))
    stains[still.labels > 0] = 0
    worn = _noise(int(rng.integers(40, 130)), stains.shape, rng) - rng.uniform(0.3, 1)
    ink = cv2.GaussianBlur(
        stains / np.float32(255) * (1 - (3 * worn).clip(0, 0.85)), (0, 0), rng.uniform(0.4, 1.3)
    )
    light = 1 - ink[..., None] * (rng.uniform(0.45, 0.9) * rng.uniform(0.9, 1.1, 3))
    return replace(still, image=(still.image * light).astype(np.uint8)), stains


def dimmed(still: Still, rng: np.random.Generator) -> Still:
    """The still with some of its objects made dark, and so harder to tell from shadows and marks."""
    gains, count = np.ones(256, np.float32), len(still.heights)
    gains[1 : count + 1] = np.where(rng.random(count) < 0.4, rng.uniform(0.2, 0.6, count), 1)
    light = cv2.GaussianBlur(cv2.LUT(still.labels, gains), (3, 3), rng.uniform(0.4, 1))
    return replace(still, image=(still.image * light[..., None]).astype(np.uint8))


def _noise(cells: int, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), shape[1::-1])


def noisy_height_map(still: Still, rng: np.random.Generator) -> np.ndarray | None:
    """Ripples, a slight warp, and no reading along steps or in some patches. Most stills get none."""
    if still.canvas.eye is None or rng.random() > DEPTH_SHARE:
        return None
    shape, heights = still.height_map.shape, still.height_map * np.float32(HEIGHT_UNIT)
    heights = np.roll(heights, rng.normal(0, rng.choice([0.3, 1.2]), 2).round().astype(int), (0, 1))
    steps = cv2.morphologyEx(heights, cv2.MORPH_GRADIENT, _BLOCK) > rng.uniform(0.01, 0.06)
    if rng.random() < 0.4:  # a projector's shadow lies on one side of each step
        steps = cv2.dilate(steps.view(np.uint8), np.ones((1, int(rng.integers(2, 8)))), anchor=(0, 0)) > 0
    lost = rng.random(256) < rng.choice([0, 0.15])  # glass, metal and black give no reading
    lost[0] = False
    steps |= cv2.LUT(still.labels, lost.view(np.uint8)) > 0
    heights += _noise(int(rng.integers(30, 120)), shape, rng) * np.float32(rng.uniform(0.0003, 0.004))
    heights += _noise(3, shape, rng) * np.float32(rng.uniform(0, 0.003))
    heights[steps | (_noise(int(rng.integers(10, 60)), shape, rng) > rng.uniform(1, 5))] = np.nan
    return heights


def halved(mask: np.ndarray) -> np.ndarray:
    return cv2.resize(mask.view(np.uint8) * np.uint8(255), None, fx=0.5, fy=0.5) / np.float32(255)


def _side(mask: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """This share of the mask, on one side of a random line."""
    rows, columns = np.nonzero(mask > 0)
    kept = (np.stack([rows, columns], 1) @ rng.normal(size=2)).argsort()[: int(share * len(rows)) + 1]
    part = np.zeros_like(mask)
    part[rows[kept], columns[kept]] = mask[rows[kept], columns[kept]]
    return part


def _roughened(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    left, top, width, height = cv2.boundingRect((mask > 0).view(np.uint8))
    box = np.s_[max(top - 4, 0) : top + height + 4, max(left - 4, 0) : left + width + 4]
    soft, rough = cv2.GaussianBlur(mask[box], (0, 0), rng.uniform(0.3, 1.2)), np.zeros_like(mask)
    wobble = _noise(40, mask.shape, rng)[box] * np.float32(rng.uniform(0, 1.2))
    soft += (wobble + np.float32(rng.normal(0, 0.25))) * soft * (1 - soft)
    rough[box] = ((soft - 0.5) * np.float32(rng.uniform(1.1, 2)) + 0.5).clip(0, 1)
    return rough if rough[box].max() > 0.3 else mask


def noisy_mask(
    still: Still, label: int, everything: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """An object's mask and the rest of `everything`. It may be cut short, or run into what is beside it."""
    own, chance = halved(still.labels == label), rng.random()
    if chance < 0.1:
        part = _side(own, rng.uniform(0.35, 0.95), rng)
        everything, own = everything - (own - part) * (rng.random() < 0.5), part
    elif chance < 0.24:
        near = still.labels[::2, ::2][cv2.dilate(own, _BLOCK) > 0]
        if len(near := near[(near != label) & (near > 0) & (near < JUNK)]):
            neighbour = halved(still.labels == rng.choice(near))
            share = min(rng.uniform(0.1, 1.3), 0.6 * own.sum() / neighbour.sum())
            own = own + _side(neighbour, share, rng)
    elif chance < 0.3:
        own = np.maximum(own, np.roll(own, rng.integers(-4, 5, 2), (0, 1)) * (1 - everything))
    elif chance < 0.42:  # a handle or a key, which the segmenter has missed
        body = cv2.morphologyEx(own, cv2.MORPH_OPEN, np.ones((2 * rng.integers(1, 4) + 1,) * 2, np.uint8))
        if body.sum() > 0.6 * own.sum():
            everything, own = everything - (own - body), body
    rough = _roughened(own, rng)
    others = cv2.max(everything - cv2.max(own, rough), 0)
    return rough, cv2.blur(others, (2, 2)) if rng.random() < 0.3 else others


def _cell(image: np.ndarray, objects: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """The most compact of a few even patches of the table, such as a check or what veins enclose."""
    taken, best, least = np.pad(cv2.dilate(objects, _BLOCK) > 0, 1).view(np.uint8), None, 0.6
    for seed in rng.integers(len(image), size=(16, 2)).tolist():
        filled, reach = taken.copy(), (rng.uniform(4, 22),) * 3
        flags = cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE
        area = cv2.floodFill(image, filled, seed, (0,), reach, reach, flags)[0]
        if CELL_AREA[0] < area < CELL_AREA[1]:
            hull = cv2.convexHull(cv2.findNonZero((filled - taken)[1:-1, 1:-1]))
            cell = cv2.fillConvexPoly(np.zeros_like(objects), hull, (1,))
            if area / cell.sum() > least:
                best, least = cell * (1 - objects), area / cell.sum()
    return best


def false_mask(
    still: Still, shadows: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A patch that stands out but is no object, such as a mark, a shadow or a gripper;
    and the objects' mask. `shadows` may be stains too.
    """
    small, objects = (
        cv2.resize(still.image, None, fx=0.5, fy=0.5),
        halved((still.labels > 0) & (still.labels < JUNK)),
    )
    if shadows is not None and rng.random() < 0.7:
        _, regions, sizes, _ = cv2.connectedComponentsWithStats(
            cv2.morphologyEx(shadows[::2, ::2], cv2.MORPH_OPEN, _BLOCK)
        )
        if len(sizes) > 1:
            own = (regions == 1 + rng.choice(len(sizes) - 1, p=sizes[1:, 4] / sizes[1:, 4].sum())).astype(
                np.float32
            )
            return _roughened(_side(own, min(rng.uniform(0.3, 1.5), 1), rng), rng), objects
    if rng.random() < 0.55 and (cell := _cell(small, objects, rng)) is not None:
        return _roughened(cell, rng), objects
    contrast = cv2.absdiff(small, cv2.blur(small, (21, 21))).sum(2) * (cv2.dilate(objects, _BLOCK) == 0)
    spots = rng.integers(contrast.shape, size=(rng.choice([30, 400]), 2))
    row, column = spots[contrast[tuple(spots.T)].argmax()].tolist()
    radii = rng.integers(3, 13, 2).tolist()
    patch = cv2.ellipse(np.zeros_like(objects), (column, row), radii, rng.uniform(0, 180), 0, 360, (1,), -1)
    unlike = cv2.absdiff(small, np.tile(small[row, column], (*small.shape[:2], 1))).sum(2)
    own = patch * (unlike < 0.6 * contrast[row, column] + 10) * (1 - objects)
    own[row, column] = 1
    return _roughened(own, rng), objects
