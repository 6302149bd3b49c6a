"""Calibrate a simulated SO-101 with slotpush's own commands, and then score runs of it.

Every moving link collides, and the camera sees the arm. The servos run in simulated time, behind the
control loop that LeRobot's get. With --lerobot, which needs that extra, LeRobot's SO-101 class and the servo
library talk to them over a pseudo-terminal, in real time.
"""

import io
import json
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import chain, cycle, repeat
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal
from unittest.mock import patch

import numpy as np
import shapely
import tyro
import yaml
from scipy.spatial.transform import Rotation

from slotpush import SlotpushError
from slotpush.cli import calibrate, run, snapshot
from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.setup import Setup
from slotpush.core.transform import Transform
from slotpush.robot import Frame
from slotpush.sim.env import TabletopEnv
from slotpush.sim.rendering.cameras import aim
from slotpush.sim.rendering.randomization import plain_look
from slotpush.sim.robots.servo_bus import ServoBus
from slotpush.sim.robots.urdf_robot import Flaws, UrdfRobot
from slotpush.workflows.calibrate.arm import points_to_touch
from slotpush.workflows.calibrate.board_photos import photograph

FLAWED = Flaws(offsets=(0.05, -0.055, 0.06, -0.07, 0.05), backlash=0.015, sag=0.05)
MOTORS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
BOARD_PLACES = ((0, 0, 0), (0.05, 0.02, 0.2), (-0.05, 0.02, -0.2), (-0.05, -0.02, 0.2), (0.05, -0.02, -0.2))
TOOL = "gripper_frame_link"
LARGEST = 0.036  # m, an object's radius; three larger ones do not fit this table
NARROWEST = 0.03  # m across the foot of the tall object
TOUCH_NOISE = 0.0005  # m
DOWN, READY = np.array([0, 0, -1.0]), np.array([0, 0, 0.3, 1.2, 0])
# Across the table from the arm, with a view that is wide enough to show it.
CAMERA = Calibration(Intrinsics(640, 480, 540.0, 540.0, 319.5, 239.5), aim(np.radians(15), np.pi, 0.7))


@dataclass(frozen=True)
class Cell:
    """Lengths are in metres."""

    tallest: float | None  # the height of one of the objects; None leaves all three as the library has them
    stick: float
    stand: float
    distance: float  # from the base to the workspace's centre
    park: tuple[float, ...]


# The gripper clears an object only on a stick longer than that is tall. The arm must then stand higher.
CELLS = {
    "tall": Cell(0.15, 0.18, 0.38, 0.17, (1.0, 0.8, -0.1, 0.87, 0)),
    "blocks": Cell(None, 0.03, 0.07, 0.2, (1.6, -0.6, 0, 1.3, 0)),
}


class Bench:
    """A table with an arm and a camera, and a folder with their files."""

    current: "Bench"

    def __init__(self, urdf: Path, folder: Path, flaws: Flaws, cell: Cell, lerobot: bool) -> None:
        Bench.current, self.folder, self.file = self, folder, folder / "setup.yaml"
        self._urdf, self._flaws, self._cell, self._shown = urdf.resolve(), flaws, cell, None
        turn = Rotation.from_euler("z", np.pi / 2)
        self._base = Transform.of("table", "base_link", turn, (0, -cell.distance, cell.stand))
        arm = {"urdf": str(self._urdf), "tip": [0, 0, cell.stick], "park": list(cell.park)}
        page = {
            "workspace": {"width": 0.36, "height": 0.2},
            "pusher": {"radius": 0.006, "tool_frame": TOOL, "push_height": 0.01, "travel_height": 0.07},
            "calibration": "calibration.yaml",
            "camera": {"driver": f"{__name__}:camera"},
            "arm": arm | {"driver": f"{__name__}:motors"},
        }
        self.file.write_text(yaml.safe_dump(page))
        self.setup = Setup.load(self.file, calibrated=False)
        self.env = TabletopEnv(
            "rearrange", "all", objects=3, frames="raw", setup=replace(self.setup, calibration=CAMERA)
        )
        self._small = [part for part in self.env.library if part.radius <= LARGEST]
        self.true_arm = Kinematics(urdf, self._base.child, TOOL, arm["tip"])
        self.bus: Any = None
        self.lock: Any = threading.RLock()
        self.lay(0)
        if lerobot:
            self.bus = ServoBus(self.robot)
            self.lock = self.bus.lock
            # What `lerobot-calibrate` would leave, for servos whose middle is the URDF's zero.
            ranges = {"drive_mode": 0, "homing_offset": 0, "range_min": 0, "range_max": 4095}
            known = {name: {"id": number, **ranges} for number, name in enumerate(MOTORS, 1)}
            (folder / "my_arm.json").write_text(json.dumps(known))
            robot = {
                "type": "so101_follower",
                "port": self.bus.port,
                "id": "my_arm",
                "calibration_dir": str(folder),
            }
            self.file.write_text(yaml.safe_dump(page | {"arm": arm | {"driver": "lerobot", "robot": robot}}))

    def lay(self, seed: int) -> None:
        rng, cell = np.random.default_rng(seed), self._cell
        parts = [self._small[index] for index in rng.permutation(len(self._small))]
        if cell.tallest:
            stout = next(
                p
                for p in parts
                if len(p.pieces) == 1 and shapely.minimum_width(p.polygon).length >= NARROWEST
            )
            parts = [replace(stout, height=cell.tallest), *(part for part in parts if part is not stout)]
        self.env.library = parts[:3]
        with self.lock:
            seen, self.info = self.env.reset(
                seed=seed, options={"objects": [part.name for part in parts[:3]]}
            )
            tool = (TOOL, (0, 0, cell.stick), self.setup.pusher.tool)
            self.robot = UrdfRobot(
                self.env.table.physics, self._urdf, self._base, MOTORS[:5], *tool, cell.park, self._flaws
            )
            self._goal = self.robot.drawn(seen["goal"], CAMERA)
            self.arm_share = float((self._goal != seen["goal"]).any(2).mean())
            if self.bus:
                self.bus.robot = self.robot

    def read(self) -> Frame:
        with self.lock:
            return Frame(
                self.robot.drawn(self.env.table.frame(), CAMERA) if self._shown is None else self._shown
            )

    def snapshot(self, name: str, image: np.ndarray) -> Path:
        self._shown = image
        snapshot.Command(self.folder / name, self.file).run()
        self._shown = None
        return self.folder / name

    def calibrate(self) -> dict[str, Any]:
        look, rng = plain_look(CAMERA), np.random.default_rng(0)
        boards = [self.snapshot(f"board{n}.png", photograph(look, at)) for n, at in enumerate(BOARD_PLACES)]
        calibrate.Table(tuple(boards), self.file).run()

        def touch(point: np.ndarray, roll: float) -> str:
            place = self._base.inverse().apply(np.r_[point, 0] + rng.normal(0, TOUCH_NOISE, 3))
            with self.lock:
                self.robot.place(self.true_arm.inverse(place, DOWN, np.r_[READY[:4], roll]), rng)
            return ""

        touches = map(touch, points_to_touch(Setup.load(self.file)).values(), cycle((0, 1.5, 0, -1.5)))
        return answering(
            chain([""] if self.bus else [], touches), calibrate.Arm(self.file, self._base.child).run
        )

    def run(self, name: str, **flags: Any) -> dict[str, Any]:
        goal = self.snapshot("goal.png", self._goal)
        command = run.Command(
            goal, self.file, position_tolerance=0.02, angle_tolerance=None, out=self.folder / name, **flags
        )
        return answering(repeat("y"), command.run)

    def solved(self) -> bool:
        with self.lock:
            return self.env.task.solved(
                self.env.table.physics.poses(), self.info["goal_poses"], self.info["symmetry"]
            )

    def misses(self) -> dict[str, float]:
        """Root mean squares over the middle of the table, of the offsets alone and of the backlash alone."""
        rng, arm = np.random.default_rng(0), self.true_arm
        points = self._base.inverse().apply(
            rng.uniform(-1, 1, (50, 3)) * [*0.6 * self.setup.workspace.half, 0]
        )
        angles = np.array([arm.inverse(point, DOWN, READY) for point in points])
        errors = {
            "offset_mm": self._flaws.offsets,
            "scatter_mm": rng.choice([-0.5, 0.5], angles.shape) * self._flaws.backlash,
        }
        tips = {
            key: np.array([arm.forward(row)[0] for row in angles + error]) for key, error in errors.items()
        }
        return {
            key: round(1000 * float(np.sqrt(np.square(tip - points).sum(1).mean())), 1)
            for key, tip in tips.items()
        }

    def close(self) -> None:
        if self.bus:
            self.bus.close()
        self.env.close()


def camera() -> Any:
    """The setup's driver. It has no `close`, because the bench outlives each command."""
    return SimpleNamespace(read=Bench.current.read)


def motors() -> Any:
    """The setup's driver, when LeRobot is left out."""
    bench = Bench.current
    return SimpleNamespace(
        joint_positions=lambda: bench.robot.read(),
        set_joint_positions=lambda positions: bench.robot.command(np.array(positions)),
        simulate=lambda seconds: bench.robot.advance(seconds),
    )


def answering(lines: Iterable[str], command: Callable[[], tuple[dict[str, Any], str]]) -> dict[str, Any]:
    """Run a command with a person at the terminal, who acts as each answer is drawn."""
    answers, terminal = iter(lines), io.StringIO()
    terminal.readline = lambda *_: next(answers) + "\n"
    with patch.object(sys, "stdin", terminal):
        result, text = command()
    print(text, file=sys.stderr)
    return result


def main(
    urdf: Path,
    episodes: int = 100,
    seed: int = 1_000_000,
    flawed: bool = False,
    cell: Literal["tall", "blocks"] = "tall",
    lerobot: bool = False,
    bundle: Path | None = None,
) -> None:
    """`urdf` is so101_new_calib.urdf. `flawed` gives the arm joint offsets, backlash and sag."""
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(urdf, Path(folder), FLAWED if flawed else Flaws(), CELLS[cell], lerobot)
        fitted, outcomes, counts = bench.calibrate(), Counter[str](), Counter[str]()
        for number in range(episodes):
            bench.lay(seed + number)
            flags = {
                "skip_hover": number > 0 or cell == "tall",
                "max_pushes": bench.env.task.pushes,
                "bundle": bundle,
                "patience": 0,
            }
            try:
                result = bench.run(str(number), move=True, **flags)
                code, counts["pushes"] = result["code"], counts["pushes"] + result["pushes"]
            except (OSError, SlotpushError) as error:
                code = str(error)
            outcome = code if code != "reached" else "success" if bench.solved() else "false_claim"
            outcomes[outcome] += 1
            robot, toppled = bench.robot, int(bench.env.table.physics.toppled().sum())
            counts.update(landings=robot.landings, toppled=toppled)
            counts.update(episodes_with_a_link_touching=int(bool(robot.touched)))
            print(f"Seed {seed + number}: {outcome}", *sorted(robot.touched), file=sys.stderr)
        figures = {"episodes": episodes, "outcomes": outcomes, **counts, **bench.misses()}
        bench.close()
    print(
        json.dumps(
            {
                **figures,
                "fitted_scatter_mm": fitted["error_mm"],
                "arm_share_of_frame": round(bench.arm_share, 3),
            }
        )
    )


if __name__ == "__main__":
    tyro.cli(main)
