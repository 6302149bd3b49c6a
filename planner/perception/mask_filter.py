"""Which of the encoder's masks show objects, and which of its foreign pixels show an arm or a hand."""

import cv2
import numpy as np

from slotpush.core.workspace import Workspace

SURE_FOREIGN = 0.85
SPECK = 50  # sure pixels; a foreign region with fewer is a stain or the encoder's noise
TABLE_CONTRAST = 25  # grey levels
HIDDEN_SHARE = 0.08  # a mask with more of itself beside an intruder is dropped
# A mask's solidity is its mean over itself. An object's is about 0.9, and that of a shadow or a wall is less.
FAINT_BELOW = 0.6
SMALL_FAINT_BELOW = 0.8
SMALL = 24  # pixels
LEAST = 9
SAME_SHARE = 0.6  # of each of two masks must lie on the other, for both to show one object
DOUBTFUL_BELOW = 0.86
SHADE = 0.9  # shares of the light
DEEPEST_SHADOW = 0.42
SAME_HUE = 0.985  # the cosine between two colours
# What the workspace's edge cuts off, and reaches no farther in than this, may be leaning in from outside.
RIM = 0.03  # m
# An object that stands on the edge reaches in by at least this much: in metres, and in lengths of the cut.
OVERHANG = (0.012, 0.45)
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def find_intruders(foreign: np.ndarray, image: np.ndarray) -> np.ndarray:
    """How likely each pixel is foreign -> which ones are. `image` is the square that was encoded."""
    sure = foreign > SURE_FOREIGN
    if sure.sum() < SPECK:
        return np.zeros_like(sure)
    count, found = cv2.connectedComponents((foreign > 0.5).view(np.uint8))
    regions = np.asarray(found, int)
    pixels = cv2.resize(image, foreign.shape, interpolation=cv2.INTER_AREA)
    contrast = np.abs(pixels - np.median(pixels[::4, ::4], (0, 1))).max(2)
    kept = np.bincount(regions[sure], minlength=count) >= SPECK
    for region in np.flatnonzero(kept):
        # A doubtful patch in the table's own colour is a pattern that the encoder has not met.
        inside = regions == region
        kept[region] = foreign[inside].mean() > SURE_FOREIGN or np.median(contrast[inside]) > TABLE_CONTRAST
    return kept[regions]


def bodies(mask: np.ndarray) -> list[np.ndarray]:
    """Its separate parts, without the haze and the specks, which would count heavily in size and shape.

    An object whose votes make no peak of their own is swept into the nearest slot, and comes out here.
    """
    core = (mask > 0.4).view(np.uint8)
    count, found = cv2.connectedComponents(cv2.dilate(core, _NEIGHBOURS))
    regions = np.asarray(found, int)
    areas = np.bincount(regions[core > 0], minlength=count)
    return [mask * (regions == region) for region in np.flatnonzero(areas >= LEAST)]


def agreed(masks: np.ndarray) -> list[np.ndarray]:
    """The masks of several looks at one image -> the mean mask of each object that two or more found."""
    areas = masks.sum((1, 2))
    kept: list[int] = []
    shared = np.array([np.minimum(mask, masks).sum((1, 2)) for mask in masks]).reshape(len(masks), len(masks))
    same = shared > SAME_SHARE * np.maximum(areas[:, None], areas)
    # Where looks part or join objects differently, the reading that most of them share comes first.
    for row in np.argsort(-same.sum(1), kind="stable"):
        if same[row].sum() > 1 and (shared[row, kept] < 0.5 * np.minimum(areas[row], areas[kept])).all():
            kept.append(row)
    return [masks[same[row]].mean(0) for row in kept]


def solidity(mask: np.ndarray) -> float:
    return float(np.square(mask).sum() / max(mask.sum(), 1e-6))


def is_shade(row: int, masks: np.ndarray, colors: np.ndarray, image: np.ndarray) -> bool:
    """A wall or a shadow is a rather faint mask beside an object, in a darker shade of it or of the table."""
    if solidity(masks[row]) > DOUBTFUL_BELOW:
        return False
    beside = cv2.dilate((masks[row] > 0.4).view(np.uint8), _NEIGHBOURS, iterations=2)
    neighbours = ((masks * beside).max((1, 2)) > 0.5) & (np.arange(len(masks)) != row)
    lit = np.vstack([np.median(image[::8, ::8], (0, 1)) / 255, colors[neighbours]])
    light, own = np.linalg.norm(lit, axis=1), np.linalg.norm(colors[row])
    darker = (own < SHADE * light) & (lit @ colors[row] > SAME_HUE * light * own)
    darker[0] &= own > DEEPEST_SHADOW * light[0]
    darker[1:] &= masks[neighbours].sum((1, 2)) > masks[row].sum()
    return bool(neighbours.any() and darker.any())


def shows_object(mask: np.ndarray, intruders: np.ndarray) -> bool:
    area = mask.sum()
    if solidity(mask) <= (SMALL_FAINT_BELOW if area < SMALL else FAINT_BELOW):
        return False
    # A tool's tip looks like an object, and an object that is half hidden looks like another.
    return bool((mask * cv2.dilate(intruders.view(np.uint8), _NEIGHBOURS)).sum() <= HIDDEN_SHARE * area)


def is_bystander(mask: np.ndarray, workspace: Workspace, span: float, overhanging: bool) -> bool:
    """`span` is the mask's width in metres. `overhanging` spares what seems to stand on the edge."""
    pixel = span / len(mask)
    depths = workspace.clearance((np.argwhere(mask > 0.5)[:, ::-1] + 0.5) * pixel - span / 2)
    cut = pixel * (np.abs(depths - pixel / 2) <= pixel / 2).sum()
    least = min(OVERHANG[1] * cut, RIM) if overhanging else RIM * (depths.min() < 2 * pixel)
    return bool(depths.max() < max(least, OVERHANG[0]))
