"""The steps of docs/so101.md against a simulated SO-101, and then scored runs. It needs the [lerobot] extra.

The commands, LeRobot's SO-101 class and the servo library are the real ones. They talk over a pseudo-terminal
to PyBullet, in real time. The camera does not see the arm, and only the arm's rod touches anything.
"""

import io
import json
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import tyro
import yaml
from scipy.spatial.transform import Rotation

from slotpush.cli import calibrate, run, snapshot
from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.setup import Setup
from slotpush.core.transform import Transform
from slotpush.robot import Frame
from slotpush.sim.env import TabletopEnv
from slotpush.sim.rendering.cameras import fixed_camera
from slotpush.sim.rendering.randomization import plain_look
from slotpush.sim.robots.servo_bus import ServoBus
from slotpush.sim.robots.urdf_robot import Flaws, UrdfRobot
from slotpush.workflows.calibrate.arm import points_to_touch
from slotpush.workflows.calibrate.board_photos import photograph

PAGE = Path(__file__).parents[1] / "docs" / "so101.md"
BASE = Transform.of("table", "base_link", Rotation.from_euler("z", np.pi / 2), (0, -0.2, 0.07))
FLAWED = Flaws(offsets=(0.05, -0.055, 0.06, -0.07, 0.05), backlash=0.015, sag=0.05)
MOTORS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
BOARD_PLACES = ((0, 0, 0), (0.05, 0.02, 0.2), (-0.05, 0.02, -0.2), (-0.05, -0.02, 0.2), (0.05, -0.02, -0.2))
LARGEST = 0.036  # m, an object's radius; three larger ones do not fit this table
TOUCH_NOISE = 0.0005  # m
DOWN = np.array([0, 0, -1.0])


class Bench:
    """A table with an arm and a camera, and a folder with the files of the page."""

    current: "Bench"

    def __init__(self, urdf: Path, folder: Path, flaws: Flaws) -> None:
        Bench.current, self.folder, self.file = self, folder, folder / "setup.yaml"
        self._urdf, self._flaws, self._shown = urdf.resolve(), flaws, None
        page = yaml.safe_load(PAGE.read_text().split("```yaml")[1].split("```")[0])
        self._tool, self._tip, self._park = (
            page["pusher"]["tool_frame"],
            page["arm"]["tip"],
            page["arm"]["park"],
        )
        self.file.write_text(yaml.safe_dump(page))
        self.setup = Setup.load(self.file, calibrated=False)
        self._camera = fixed_camera(self.setup.workspace)
        self.env = TabletopEnv(
            "rearrange", "all", objects=3, frames="raw", setup=replace(self.setup, calibration=self._camera)
        )
        self.true_arm = Kinematics(urdf, BASE.child, self._tool, self._tip)
        self.bus: Any = None
        self.lay(0)
        # What `lerobot-calibrate` would leave, for servos whose middle is the URDF's zero.
        ranges = {"drive_mode": 0, "homing_offset": 0, "range_min": 0, "range_max": 4095}
        motors = {name: {"id": number, **ranges} for number, name in enumerate(MOTORS, 1)}
        (folder / f"{page['arm']['robot']['id']}.json").write_text(json.dumps(motors))
        page["arm"]["urdf"], page["camera"] = str(self._urdf), {"driver": f"{__name__}:camera"}
        page["arm"]["robot"] |= {"port": self.bus.port, "calibration_dir": str(folder)}
        self.file.write_text(yaml.safe_dump(page))

    def lay(self, seed: int) -> None:
        small = [part.name for part in self.env.library if part.radius <= LARGEST]
        names = np.random.default_rng(seed).choice(small, 3, replace=False).tolist()
        with self.bus.lock if self.bus else threading.Lock():
            self._seen, self.info = self.env.reset(seed=seed, options={"objects": names})
            arm = (self._urdf, BASE, MOTORS[:5], self._tool, self._tip, self.setup.pusher.radius, self._park)
            self.robot = UrdfRobot(self.env.table.physics, *arm, self._flaws)
            self.bus = self.bus or ServoBus(self.robot)
            self.bus.robot = self.robot

    def read(self) -> Frame:
        with self.bus.lock:
            return Frame(self.env.table.frame() if self._shown is None else self._shown)

    def snapshot(self, name: str, image: np.ndarray) -> Path:
        self._shown = image
        snapshot.Command(self.folder / name, self.file).run()
        self._shown = None
        return self.folder / name

    def calibrate(self) -> dict[str, Any]:
        look, rng = plain_look(self._camera), np.random.default_rng(0)
        boards = [self.snapshot(f"board{n}.png", photograph(look, at)) for n, at in enumerate(BOARD_PLACES)]
        calibrate.Table(tuple(boards), self.file).run()

        def touch(point: np.ndarray) -> str:
            place = BASE.inverse().apply(np.r_[point, 0] + rng.normal(0, TOUCH_NOISE, 3))
            with self.bus.lock:
                self.robot.place(self.true_arm.inverse(place, DOWN, np.array([0, 0, 0.3, 1.2, 0])), rng)
            return ""

        touches = map(touch, points_to_touch(Setup.load(self.file)).values())
        return answering(chain([""], touches), calibrate.Arm(self.file, BASE.child).run)

    def run(self, name: str, **flags: Any) -> dict[str, Any]:
        goal = self.snapshot("goal.png", self._seen["goal"])
        command = run.Command(
            goal, self.file, position_tolerance=0.02, angle_tolerance=None, out=self.folder / name, **flags
        )
        return answering(repeat("y"), command.run)

    def solved(self) -> bool:
        with self.bus.lock:
            return self.env.task.solved(
                self.env.table.physics.poses(), self.info["goal_poses"], self.info["symmetry"]
            )

    def misses(self) -> dict[str, float]:
        """Root mean squares over the middle of the table, of the offsets alone and of the backlash alone."""
        rng, arm = np.random.default_rng(0), self.true_arm
        points = BASE.inverse().apply(rng.uniform(-1, 1, (50, 3)) * [*0.6 * self.setup.workspace.half, 0])
        angles = np.array([arm.inverse(point, DOWN, np.array([0, 0, 0.3, 1.2, 0])) for point in points])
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
        self.bus.close()
        self.env.close()


def camera() -> Any:
    """The setup's driver. It has no `close`, because the bench outlives each command."""
    return type("Camera", (), {"read": staticmethod(Bench.current.read)})()


def answering(lines: Iterable[str], command: Callable[[], tuple[dict[str, Any], str]]) -> dict[str, Any]:
    """Run a command with a person at the terminal, who acts as each answer is drawn."""
    answers, terminal = iter(lines), io.StringIO()
    terminal.readline = lambda *_: next(answers) + "\n"
    with patch.object(sys, "stdin", terminal):
        result, text = command()
    print(text, file=sys.stderr)
    return result


def main(urdf: Path, episodes: int = 40, seed: int = 1_000_000, flawed: bool = False) -> None:
    """`urdf` is so101_new_calib.urdf. `flawed` gives the arm joint offsets, backlash and sag."""
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(urdf, Path(folder), FLAWED if flawed else Flaws())
        fitted, outcomes, counts = bench.calibrate(), Counter[str](), Counter[str]()
        for number in range(episodes):
            bench.lay(seed + number)
            try:
                code = bench.run(
                    str(number), move=True, skip_hover=number > 0, max_pushes=bench.env.task.pushes
                )["code"]
            except OSError as error:
                code = str(error)
            outcome = code if code != "reached" else "success" if bench.solved() else "false_claim"
            outcomes[outcome] += 1
            counts.update(strokes=bench.robot.strokes, landings=bench.robot.landings)
            print(f"Seed {seed + number}: {outcome}", file=sys.stderr)
        figures = {"episodes": episodes, "outcomes": outcomes, **counts, **bench.misses()}
        bench.close()
    print(json.dumps({**figures, "fitted_scatter_mm": fitted["error_mm"]}))


if __name__ == "__main__":
    tyro.cli(main)
