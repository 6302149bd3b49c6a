"""Simulated cameras: where they stand, their lenses, and how wrong their calibrations are."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from slotpush.core.camera.calibration import CAMERA_FRAME, TABLE_FRAME, Calibration
from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.transform import Transform
from slotpush.core.workspace import Workspace

FRAME_SIZE = (640, 480)
MAX_TILT = np.radians(35)
DISTANCE_RANGE = (1.15, 2.2)  # in the workspace's longer sides: 0.7 to 1.3 m by default
FILL_RANGE = (0.75, 0.97)  # how much of the frame the workspace spans
BARREL_RANGE = (-0.25, 0.08)  # k1
# Standard deviations. Together they misplace a point by about 2 mm, as a careless calibration does.
POSITION_ERROR = 0.001
ANGLE_ERROR = np.radians(0.06)
FOCAL_ERROR = 0.002


def aim(tilt: float, azimuth: float, distance: float, roll: float = 0.0) -> Transform:
    """A camera that looks at the table frame's origin. At azimuth 0 it stands on the -y side."""
    rotation = Rotation.from_euler("ZXZ", [azimuth, np.pi + tilt, roll])
    return Transform.of(TABLE_FRAME, CAMERA_FRAME, rotation, rotation.apply([0, 0, -distance]))


def fixed_camera(workspace: Workspace) -> Calibration:
    return _zoomed(aim(np.radians(20), 0, 1.5 * max(workspace.width, workspace.height)), workspace, 0.9, -0.1)


def random_camera(workspace: Workspace, rng: np.random.Generator) -> Calibration:
    distance = rng.uniform(*DISTANCE_RANGE) * max(workspace.width, workspace.height)
    pose = aim(rng.uniform(0, MAX_TILT), rng.uniform(-np.pi, np.pi), distance, rng.normal(0, 0.05))
    pose = replace(pose, xyz=tuple((pose.xyz + rng.uniform(-0.04, 0.04, 3) * distance).tolist()))
    return _zoomed(pose, workspace, rng.uniform(*FILL_RANGE), rng.uniform(*BARREL_RANGE))


def miscalibrated(camera: Calibration, rng: np.random.Generator) -> Calibration:
    """The camera as it really is, when `camera` is what its calibration says."""
    pose, lens = camera.camera_pose, camera.intrinsics
    turn, shift = Rotation.from_rotvec(rng.normal(0, ANGLE_ERROR, 3)), rng.normal(0, POSITION_ERROR, 3)
    zoom = rng.normal(1, FOCAL_ERROR)
    return Calibration(
        replace(lens, fx=lens.fx * zoom, fy=lens.fy * zoom),
        pose @ Transform.of(pose.child, pose.child, turn, shift),
    )


def _zoomed(pose: Transform, workspace: Workspace, fill: float, barrel: float) -> Calibration:
    """Fit a lens with which the workspace, and what stands on it, spans `fill` of the frame."""
    box = np.concatenate([np.insert(workspace.corners, 2, z, axis=1) for z in (0, 0.04)])
    seen = pose.inverse().apply(box)
    centre = (np.array(FRAME_SIZE) - 1) / 2
    focal = float(fill * (centre / np.abs(seen[:, :2] / seen[:, 2:])).min())
    distortion = (barrel, barrel**2, 0.0, 0.0, 0.0)  # k2 keeps the polynomial from turning back
    cx, cy = centre.tolist()
    return Calibration(Intrinsics(*FRAME_SIZE, focal, focal, cx, cy, distortion=distortion), pose)
