"""Robot arms and people's hands, to be drawn over a table. Nothing collides with them."""

import numpy as np

from slotpush.core.library.surface import Patch
from slotpush.sim.objects.assemblies import link
from slotpush.sim.objects.prints import any_color

SKINS = np.array([(255, 219, 180), (226, 172, 135), (190, 135, 100), (140, 90, 60), (80, 52, 38)])


def draw_arm(tip: np.ndarray, heading: float, rng: np.random.Generator) -> tuple[Patch, ...]:
    """A rod or a gripper at `tip`, on links that lead far away along `heading`."""
    body = rng.uniform(15, 245) * rng.uniform(0.93, 1.05, 3) if rng.random() < 0.8 else any_color(rng)
    trim = body if rng.random() < 0.35 else any_color(rng)
    away, up = np.array([np.cos(heading), np.sin(heading), 0]), np.array([0, 0, 1.0])
    side, width = np.cross(up, away), rng.uniform(0.035, 0.09)
    shapes = rng.choice(["capsule", "capsule", "cylinder", "box"], rng.choice([1, 3]))
    wrist = tip + (up + away * rng.choice([0, rng.uniform(0, 2)])) * rng.uniform(0.03, 0.09)
    links = []
    if rng.random() < 0.5:
        links.append(link(tip, wrist, rng.uniform(0.008, 0.03), trim, rng.choice(shapes)))
    else:
        span = side * rng.uniform(0.012, 0.05)
        links += [link(tip + s, wrist + s, rng.uniform(0.01, 0.025), trim, "box") for s in (span, -span)]
        links.append(link(wrist - 1.3 * span, wrist + 1.3 * span, 0.7 * width, body, "box"))
    for length, rise in (
        (rng.uniform(0.06, 0.2), rng.uniform(0, 1.5)),
        (0.25, rng.uniform(-0.5, 0.3)),
        (0.7, 0),
    ):
        along = away + up * rise + side * rng.normal(0, 0.3)
        joint = wrist + along / np.linalg.norm(along) * length
        joint[2] = np.clip(joint[2], 0.05, 0.4)
        links.append(link(wrist, joint, width, body if rng.random() < 0.75 else trim, rng.choice(shapes)))
        for _ in range(rng.choice([0, 0, 1, 3])):  # motors, plugs and cables
            root = wrist + (joint - wrist) * rng.random() ** 2 + rng.normal(0, 0.25 * width, 3)
            fitting = root + rng.normal(0, 0.5 * width, 3)
            links.append(link(root, fitting, width * rng.uniform(0.1, 0.9), trim, rng.choice(shapes)))
        wrist, width = joint, width * rng.uniform(1, 1.3)
    return tuple(links)


def draw_hand(palm: np.ndarray, heading: float, rng: np.random.Generator) -> tuple[Patch, ...]:
    """Fingers, a palm, and a bare or sleeved forearm that leads far away along `heading`."""
    skin = SKINS[rng.integers(len(SKINS))] * rng.uniform(0.88, 1.05, 3)
    away, up = np.array([np.cos(heading), np.sin(heading), 0]), np.array([0, 0, 1.0])
    side, scale = np.cross(up, away) * rng.choice([-1, 1]), rng.uniform(0.85, 1.2)
    wrist, curl, spread = palm + scale * 0.08 * away, rng.uniform(0, 1.2), rng.uniform(0, 0.3)
    links = []
    for place in (-1.5, -0.5, 0.5, 1.5, 2.6):
        knuckle = palm + scale * (0.02 * place * side + 0.045 * (place > 2) * away)
        links.append(link(wrist + 0.008 * place * side, knuckle, 0.03 * scale, skin))
        for bent in (0.4 * curl, curl + rng.normal(0, 0.2)):
            tip = knuckle + scale * 0.04 * (place * spread * side - np.cos(bent) * away - np.sin(bent) * up)
            tip[2] = max(tip[2], 0.01)
            links.append(link(knuckle, tip, 0.018 * scale, skin))
            knuckle = tip
    forearm = away + up * rng.uniform(0, 0.25) + side * rng.normal(0, 0.2)
    cuff = wrist + forearm * rng.uniform(0.03, 0.3)
    sleeve = skin if rng.random() < 0.4 else any_color(rng)
    return (*links, link(wrist, cuff, 0.06 * scale, skin), link(cuff, cuff + forearm, 0.08 * scale, sleeve))
