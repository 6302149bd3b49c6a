"""Calibration from rendered boards, against the camera that rendered them.

Cameras, tables, light, blur and noise are those of `look="randomized"`. The lens that calibration is told
has a focal length about 0.2% wrong, as a real lens calibration's has.
"""

from collections import defaultdict
from dataclasses import replace

import cv2
import numpy as np
import tyro
from scipy.spatial.transform import Rotation
from tqdm import trange

from slotpush import SlotpushError
from slotpush.core.camera.calibration import Calibration
from slotpush.core.setup import Setup
from slotpush.core.transform import Transform
from slotpush.sim.rendering.cameras import random_camera
from slotpush.sim.rendering.randomization import Look, random_look
from slotpush.workflows.calibrate.board import SQUARE, Sighting, find_board
from slotpush.workflows.calibrate.board_photos import photograph
from slotpush.workflows.calibrate.camera import disagreement, fit_camera
from slotpush.workflows.calibrate.steps import BOARD_NOISE, drift

MOVE = 0.02  # m
PLACES = 0.15 * np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])  # of the board, in further frames


def sight(look: Look, pose: tuple[float, ...] = (0, 0, 0)) -> list[Sighting]:
    try:
        return [find_board(photograph(look, pose), SQUARE, "The frame")]
    except SlotpushError:
        return []


def scaled(camera: Calibration, factor: int) -> Calibration:
    lens = camera.intrinsics
    sizes = {key: factor * getattr(lens, key) for key in ("width", "height", "fx", "fy")}
    centre = {key: factor * (getattr(lens, key) + 0.5) - 0.5 for key in ("cx", "cy")}
    return replace(camera, intrinsics=replace(lens, **sizes, **centre))


def moves(camera: Calibration, rng: np.random.Generator) -> dict[str, Calibration]:
    pose, direction = camera.camera_pose, rng.normal(size=3)
    shifted = replace(pose, xyz=tuple(pose.xyz + MOVE * direction / np.linalg.norm(direction)))
    axis = np.cross(pose.xyz, direction)
    turn = Rotation.from_rotvec(axis / np.linalg.norm(axis) * MOVE / np.linalg.norm(pose.xyz))
    return {
        "Not moved": camera,
        "Shifted by 2 cm": replace(camera, camera_pose=shifted),
        "Shifted by 2 cm and aimed again": replace(
            camera, camera_pose=Transform.of(pose.parent, pose.parent, turn, np.zeros(3)) @ pose
        ),
    }


def main(cameras: int = 100, scale: int = 1, seed: int = 2000) -> None:
    """`scale` multiplies the frame's 640 x 480 pixels."""
    cv2.setNumThreads(1)
    setup = Setup()
    errors, reported = defaultdict(list), defaultdict(list)
    for number in trange(cameras):
        rng = np.random.default_rng(seed + number)
        look = random_look(Setup(calibration=scaled(random_camera(setup.workspace, rng), scale)), [], rng)
        if not (centre := sight(look)):
            continue
        lens = look.calibration.intrinsics
        five = centre + [one for x, y in PLACES for one in sight(look, (x, y, rng.uniform(-np.pi, np.pi)))]
        fits = {
            "One, measured lens": fit_camera(centre, lens, setup, BOARD_NOISE),
            "Five, measured lens": fit_camera(five, lens, setup, BOARD_NOISE),
            "One, no lens given": fit_camera(centre, lens.shape, setup, BOARD_NOISE),
            "Five, no lens given": fit_camera(five, lens.shape, setup, BOARD_NOISE),
        }
        for name, fit in fits.items():
            errors[name].append((disagreement(look.camera, fit.calibration, setup), fit.error))
        for name, camera in moves(look.camera, rng).items():
            if again := sight(replace(look, camera=camera)):
                fit = fit_camera(again, lens, setup, BOARD_NOISE)
                reported[name].append(drift(fit, fits["One, measured lens"].calibration, setup).moved)

    print(f"The board was found by {len(errors['One, measured lens'])} of {cameras} cameras.\n")
    print("| Frames | Median (mm) | 95th percentile | Worst | Within 2 mm | Within the printed error |")
    print("|---|---|---|---|---|---|")
    for name, pairs in errors.items():
        true, printed = 1000 * np.array(pairs).T
        spread = " | ".join(f"{value:.2f}" for value in np.percentile(true, [50, 95, 100]))
        print(f"| {name} | {spread} | {(true <= 2).sum()} | {(true <= printed).sum()} |")
    print("\n| Camera | Reported as moved |\n|---|---|")
    for name, answers in reported.items():
        print(f"| {name} | {sum(answers)} of {len(answers)} |")


if __name__ == "__main__":
    tyro.cli(main)
