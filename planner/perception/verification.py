"""The second opinion on `reached`: the frame's own pixels against the goal's, with no regard to the slots.

An object that the encoder misses has no slot to be off its goal. It still changes the picture.
"""

from dataclasses import dataclass
from itertools import compress, product

import cv2
import numpy as np

from slotpush.core.encoding.inputs import View
from slotpush.core.encoding.slot_layout import SIZE
from slotpush.core.setup import Workspace
from slotpush.planner.perception.depth import interior_cloud
from slotpush.planner.perception.detection import Detection, palette, polygon, touch
from slotpush.planner.perception.hazards import raised_above
from slotpush.planner.perception.scene import Scene
from slotpush.planner.perception.segments import Segments, grown
from slotpush.planner.perception.tracking import Tracker, beside_arm
from slotpush.planner.plan import Code, Refusal


@dataclass(frozen=True)
class DifferenceConfig:
    """Contrasts are the logs of ratios of brightness."""

    contrast: tuple[float, float] = (0.1, 3.5)  # the least that counts, and in deviations of the noise
    tint: float = 0.35  # a shadow changes the hue by at most this share of what it does to the brightness
    shade: float = 0.85  # and is darker than this share of the table's brightness
    light: float = 0.15  # m; a change that is smooth over this much of the table is the light's
    edge: float = 0.008  # m, within which a thing's contrast builds up, as a reflection's does not
    rim: float = 0.006  # m; where the frame ends with the workspace, a shadow from outside joins this band
    area: float = 4e-5  # square metres; half of what the smallest object shows
    hue: float = 0.04  # the change in a channel's share from which a part of a slot has another colour
    part: float = 0.1  # the least such part
    colors: float = 0.27  # by which an object out of a pile may differ from its first look, from 0 to 1
    sizes: tuple[float, float] = (0.75, 1.6)  # and the ratios of size, since a pile hides some of it
    # Metres past its radius to which a handle that was hidden may reach; and the square metres that count.
    reach: tuple[float, float] = (0.04, 2e-4)
    stranger: tuple[float, float] = (0.1, 0.85)  # the least share of a slot that is one, and how unlike it is
    aligned: float = 0.5  # the share of their pixels that two slots have in common, if they lie alike


CONFIG = DifferenceConfig()
BLACK = np.float32(20)  # grey levels that are added before a log, since the darkest are mostly noise


def verify(scene: Scene, tracker: Tracker, workspace: Workspace, others_allowed: bool) -> None:
    """Refuse if the table differs from the reference's anywhere but under its objects, an arm or a shadow."""
    reference = tracker.reference
    now, then = scene.segments, reference.segments
    assert now is not None and then is not None
    if now.canvas != then.canvas:
        raise Refusal(
            Code.OBJECTS_DIFFER, "The goal image was read for another camera or bundle. Read it again."
        )
    movable = [
        thing
        for thing in (*scene.obstacles, *reference.obstacles)
        if others_allowed or workspace.clearance(thing.slot) < 0
    ]
    # What stands in a keep-out region may shift but not come or go. What may be an object must stay put.
    movable += [
        thing
        for a, b in product(scene.obstacles, reference.obstacles)
        if a.is_object and b.is_object and (a.mask * b.mask).any()
        for thing in (a, b)
    ]
    movable += compress(scene.obstacles, beside_arm(scene.of(scene.obstacles)))  # the arm's own fittings
    masks = [thing.mask for thing in (*scene.objects, *movable)]
    masks += [*now.fixtures, *then.fixtures]  # a shadow may fall across one
    present = sum(masks, np.maximum(now.foreign, then.foreign))
    explained = grown(sum((thing.mask for thing in reference.objects), present) > 0.3, 2 + now.walls)
    outside = workspace.clearance(now.canvas.to_points(now.canvas.pixels)) < CONFIG.rim
    for thing in (*scene.obstacles, *reference.obstacles):
        if now.canvas.eye is not None and workspace.clearance(thing.slot) > 0:  # it only seems to be outside
            outside &= thing.mask < 0.3
    # Where an object has left, the colours must differ. Depth still shows whether the table is bare there.
    staying = sum((thing.mask for thing in reference.obstacles), present)
    left = _standing(now.view) & explained & ~grown(staying > 0.3, 3) & ~outside
    # What was read as an object at first, and then let go, is no shadow if it has left.
    bodies = sum((thing.mask for thing in reference.obstacles if thing.is_object), 0 * present) > 0.3
    if (pixels := differences(now.view, then.view, explained | outside, grown(bodies, 1)) | left).any():
        places = now.canvas.places(pixels)
        x, y = places[len(places) // 2]
        raise Refusal(
            Code.OBJECTS_DIFFER,
            f"The objects that were found are at their goals, but the table differs at ({x:.3f}, {y:.3f}), "
            "and none of them explains it. Something there may be too small or too faint to be found.",
            pixels,
        )
    for row, found in enumerate(scene.objects[: len(tracker.known)]):
        first = tracker.known.objects[row]
        in_pile = not tracker.follows_all and any(
            touch(first, t) for t in reference.objects if t is not first
        )
        if in_pile and _may_be_another(scene, row, first):
            reason = "The object at ({:.3f}, {:.3f}) may not be the one that was picked out of the pile."
            raise Refusal(Code.OBJECTS_DIFFER, reason.format(*found.slot), found.mask > 0.5)
        if not found.hidden and (
            _holds_more(found, tracker.known.radii[row], now.view) or _is_mixed(found, first, now)
        ):
            reason = "Something stands beside the object at ({:.3f}, {:.3f}), and is no part of it."
            raise Refusal(Code.OBJECTS_DIFFER, reason.format(*found.slot), found.mask > 0.5)
        if row in tracker.moved or found.hidden:
            continue
        wanted = max(reference.objects, key=lambda thing: (thing.mask * found.mask).sum())
        if (pixels := _rearranged(found, wanted, now.view, then.view, scene.crowded[row])).any():
            x, y = found.slot[:2]
            reason = f"What lies at ({x:.3f}, {y:.3f}) has the outline of its goal, but other colours. "
            reason += "It may be several objects, packed too closely to be told apart."
            raise Refusal(Code.OBJECTS_DIFFER, reason, pixels)


def _holds_more(found: Detection, radius: float, view: View) -> bool:
    """Whether depth puts some of a slot's pixels beyond its object's reach. A slot explains only its own."""
    apart = np.linalg.norm(interior_cloud(view, found.mask)[:, :2] - found.slot[:2], axis=1)
    return bool((apart > radius + CONFIG.reach[0]).sum() * view.canvas.pitch**2 > CONFIG.reach[1])


def _is_mixed(found: Detection, first: Detection, segments: Segments) -> bool:
    """Whether it has grown by joining a slot that has hardly any of the colours that it first showed.

    One that has not grown may only be showing another side.
    """
    (share, unlike), size = CONFIG.stranger, found.mask.sum()
    if polygon(found.outline).area < (1 + 2 * share) * polygon(first.outline).area:
        return False
    parts = [m for m in segments.masks if share * size < np.vdot(m, found.mask) < (1 - share) * size]
    return first.palette is not None and any(
        1 - palette(segments.view.image, np.minimum(part, found.mask)) @ first.palette > unlike**2
        for part in parts
    )


def _may_be_another(scene: Scene, row: int, first: Detection) -> bool:
    """Whether it has another size than it first showed; or other colours, which another fits about as well.

    A size changes so if two objects were read as one, then or now.
    """
    unlike, (least, most) = scene.compare_colors(scene.of([first]))[:, 0], CONFIG.sizes
    has_rival = unlike[row] > CONFIG.colors and (unlike < 2 * unlike[row]).sum() > 1
    return bool(has_rival or not least < scene.slots[row, SIZE] / first.slot[SIZE] < most)


def _standing(view: View) -> np.ndarray:
    """The segmenter's pixels at which depth shows something on the table."""
    if view.height_map is None:
        return np.zeros(view.canvas.scaled(0.5).shape, bool)
    raised = view.height_map > 1.2 * raised_above(view.height_map)
    return cv2.erode(raised.view(np.uint8), np.ones((5, 5), np.uint8))[::2, ::2] > 0


def _rearranged(found: Detection, wanted: Detection, now: View, then: View, crowded: bool) -> np.ndarray:
    """Where a slot that lies just as the goal's does has other colours, if it may hold several objects.

    It may if it is crowded, or if much of its print is unchanged: a turn moves all of one object's.
    """
    block, both = np.ones((3, 3), np.uint8), np.minimum(found.mask, wanted.mask)
    inside = both > 0.5
    ours, theirs = (
        cv2.resize(_hues(view.image), both.shape[::-1], interpolation=cv2.INTER_AREA) for view in (now, then)
    )
    low, high = cv2.erode(theirs, block), cv2.dilate(theirs, block)
    changed = inside & (np.abs(ours - np.clip(ours, low, high)).max(2) > CONFIG.hue)
    printed = ~grown(changed | ~inside, 1) & ((high - low).max(2) > 3 * CONFIG.hue)
    same = printed & (np.abs(ours - theirs).max(2) < 0.2 * (high - low).max(2))
    several = crowded or same.sum() > max(0.8 * printed.sum(), 0.2 * inside.sum())
    aligned = both.sum() > CONFIG.aligned * max(found.mask.sum(), wanted.mask.sum())
    return changed & (several and aligned and changed.sum() > CONFIG.part * inside.sum())


def _hues(image: np.ndarray) -> np.ndarray:
    """Each channel's share of a pixel's brightness, which a shadow leaves alone."""
    levels = image + BLACK
    return np.asarray(levels / levels.sum(2, keepdims=True))


def differences(now: View, then: View, ignored: np.ndarray, bodies: np.ndarray | bool = False) -> np.ndarray:
    """The segmenter's pixels at which a thing has come or gone.

    Light changes smoothly, or as a shadow: that is grey, and joins what casts it, which is among `ignored`.
    No change within `bodies` is put down to a shadow.
    """
    pitch = 2 * now.canvas.pitch
    ratio, noise = _contrast(now.image, then.image, ignored, pitch)
    least = np.maximum(CONFIG.contrast[0], CONFIG.contrast[1] * noise)
    grey = np.abs(ratio.mean(2))
    # A change of light alone moves each channel's log by this much of the same amount.
    pulls = 1 - BLACK / (np.minimum(now.image, then.image)[::2, ::2] + BLACK)
    as_light = pulls * ((pulls * ratio).sum(2) / (np.square(pulls).sum(2) + 1e-3))[..., None]
    colored = np.abs(ratio - as_light).max(2) > 0.8 * least + CONFIG.tint * grey
    sharp = np.abs(ratio - cv2.GaussianBlur(ratio, (0, 0), CONFIG.edge / pitch)).max(2) > 0.6 * least
    dim = (grey > 0.5 * least) | _in_shade(now.image, ignored) | _in_shade(then.image, ignored)
    regions = np.asarray(cv2.connectedComponents(grown(dim, 1).view(np.uint8))[1], int)
    shadows = np.isin(regions, regions[grown(ignored, 1)])
    changed = sharp & (colored | ((grey > least) & (bodies | ~shadows)))
    if now.height_map is not None and then.height_map is not None:
        steps = np.abs(now.height_map - then.height_map) > 1.2 * raised_above(now.height_map)
        changed |= cv2.erode(steps.view(np.uint8), np.ones((3, 3), np.uint8))[::2, ::2] > 0
    changed &= ~ignored
    count, found = cv2.connectedComponents(grown(changed, 1).view(np.uint8))
    regions = np.asarray(found, int)
    return (
        changed & (np.bincount(regions[changed], minlength=count) >= max(CONFIG.area / pitch**2, 3))[regions]
    )


def _in_shade(image: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    """The segmenter's pixels that are darker than the table round them."""
    grey = cv2.blur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (5, 5))[::2, ::2].copy()
    filled = np.where(ignored, np.uint8(np.median(grey[~ignored]) if not ignored.all() else 0), grey)
    return np.asarray(grey < CONFIG.shade * cv2.medianBlur(filled, 99)) & ~ignored


def _contrast(
    now: np.ndarray, then: np.ndarray, ignored: np.ndarray, pitch: float
) -> tuple[np.ndarray, np.ndarray]:
    """The log of the ratio (H / 2, W / 2, 3), less what light and a slight shift give; and its noise."""
    block = np.ones((3, 3), np.uint8)
    ours, theirs, low, high = (
        np.log(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) + BLACK)
        for image in (now, then, cv2.erode(then, block), cv2.dilate(then, block))
    )
    ratio = ours - theirs
    grain = np.abs(ratio - cv2.blur(ratio, (5, 5)))
    # It is greater wherever a channel is dark.
    local = cv2.medianBlur((800 * grain).clip(0, 255).astype(np.uint8), 21).max(2) / np.float32(800 * 0.675)
    noise = local.clip(np.quantile(grain[~ignored], 0.8) / 1.28 if not ignored.all() else 0)
    ratio[ignored] = np.median(ratio[~ignored], axis=0) if not ignored.all() else 0
    levels = cv2.medianBlur(
        (128 + 80 * ratio).clip(0, 255).astype(np.uint8), min(round(CONFIG.light / pitch), 99) | 1
    )
    ours -= (levels - np.float32(127.5)) / 80
    return ours - np.clip(ours, (low + theirs) / 2, (high + theirs) / 2), noise
