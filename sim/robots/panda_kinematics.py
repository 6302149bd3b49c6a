"""Joint angles that hold the Panda's flange straight down. Points are in the frame of its base."""

import numpy as np

JOINTS = 7
# Franka's modified Denavit-Hartenberg table: a, d and alpha for each joint. The last d reaches the flange.
_A = (0, 0, 0, 0.0825, -0.0825, 0, 0.088)
_D = (0.333, 0, 0.316, 0, 0.384, 0, 0.107)
_ALPHA = np.pi / 2 * np.array([0, -1, 1, 1, -1, 1, 1])
LOWER = np.array([-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973])
UPPER = np.array([2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973])
TOP_SPEED = np.array([2.175] * 4 + [2.61] * 3)  # rad/s
TOP_TORQUE = (87.0,) * 4 + (12.0,) * 3  # N m

# Joint 5 for each posture of the wrist. The usual one holds the flange 0.26 to 0.80 m from the base;
# the flipped one, as near half a turn as the joint goes, holds it 0.13 m to about 0.4 m.
WRISTS = (0.0, 2.8)
_SOLVED = [0, 1, 2, 3, 5]  # five joints for five constraints: the flange's position and its tilt
_ROUNDS = 8
_TOLERANCE = 1e-5  # metres, and radians of tilt


def forward(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Angles (T, 7) -> each joint's axes as columns (T, 7, 3, 3) and a point on its axis (T, 7, 3)."""
    cos, sin = np.cos(angles), np.sin(angles)
    ca, sa = np.cos(_ALPHA) + 0 * cos, np.sin(_ALPHA) + 0 * cos
    a, d, zero = _A + 0 * cos, np.array(_D), 0 * cos
    rows = (cos, -sin, zero, a), (sin * ca, cos * ca, -sa, -d * sa), (sin * sa, cos * sa, ca, d * ca)
    frames = np.stack([*sum(rows, ()), zero, zero, zero, zero + 1], axis=-1).reshape(-1, JOINTS, 4, 4)
    for joint in range(1, JOINTS):
        frames[:, joint] = frames[:, joint - 1] @ frames[:, joint]
    return frames[..., :3, :3], frames[..., :3, 3]


def inverse(points: np.ndarray, wrist: float) -> np.ndarray | None:
    """Angles (T, 7) that carry the flange through points (T, 3) without turning it. None: out of reach."""
    angles = _in_plane(points, wrist)
    if angles is None:
        return None
    for _ in range(_ROUNDS):
        axes, origins = forward(angles)
        along, flange = axes[..., 2], origins[:, -1]
        error = np.hstack([points - flange, -along[:, -1, :2]])
        if np.abs(error).max() < _TOLERANCE:
            heading = np.unwrap(np.arctan2(axes[:, -1, 1, 0], axes[:, -1, 0, 0]))
            angles[:, 6] = heading - heading[0]
            return angles if ((angles >= LOWER) & (angles <= UPPER)).all() else None
        moves, tilts = np.cross(along, flange[:, None] - origins), np.cross(along, along[:, -1:])
        jacobian = np.concatenate([moves, tilts[..., :2]], axis=2)[:, _SOLVED].swapaxes(1, 2)
        angles[:, _SOLVED] += (np.linalg.pinv(jacobian) @ error[..., None])[..., 0]
    return None


def _in_plane(points: np.ndarray, wrist: float) -> np.ndarray | None:
    """The arm as two links in a vertical plane: exact for the usual wrist, a first guess for the flipped."""
    upper, fore = np.hypot(_D[2], _A[3]), np.hypot(_D[4], _A[4])
    upper_kink, fore_kink = np.arctan2(_A[3], _D[2]), np.arctan2(_A[3], _D[4])
    out = np.hypot(points[:, 0], points[:, 1]) + (_A[6] if wrist else -_A[6])
    up = points[:, 2] + _D[6] - _D[0]
    cosine = (out**2 + up**2 - upper**2 - fore**2) / (2 * upper * fore)
    if np.abs(cosine).max() >= 1:
        return None
    bend = np.arccos(cosine)
    angles = np.zeros((len(points), JOINTS))
    angles[:, 0] = np.arctan2(points[:, 1], points[:, 0])
    angles[:, 1] = np.arctan2(out, up) - np.arctan2(fore * np.sin(bend), upper + fore * cosine) - upper_kink
    angles[:, 3] = -bend - upper_kink - fore_kink
    angles[:, 4] = wrist
    pitch = angles[:, 1] - angles[:, 3]
    angles[:, 5] = 2 * np.pi - pitch if wrist else pitch
    return angles
