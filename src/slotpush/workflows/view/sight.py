"""One look, as the page draws it: a picture from above, and shapes in the table frame."""

import base64
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from slotpush.core.camera.rectification import rectifier
from slotpush.core.errors import SlotpushError
from slotpush.core.setup import Setup
from slotpush.planner import Goal, Plan, Planner, SeenObject
from slotpush.planner.drawing import SLOT_COLORS, Picture
from slotpush.planner.plan import Refusal
from slotpush.robot import Frame
from slotpush.robot.blocking import extras
from slotpush.robot.changes import differ, thumbnail
from slotpush.robot.strokes import STILL

LONGEST_SIDE = 640  # pixels
QUALITY = 90
HALO = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (13, 13))  # so that a mark surrounds its cause


@dataclass(frozen=True, eq=False)
class Sight:
    """With no goal there is no plan, and the objects are `observe`'s."""

    thumbnail: np.ndarray
    objects: tuple[SeenObject, ...]
    picture: Picture
    plan: Plan | None = None

    @classmethod
    def of_plan(cls, setup: Setup, frame: Frame, plan: Plan) -> "Sight":
        assert plan._picture is not None
        return cls(thumbnail(setup.top_down(frame.image)), plan.objects, plan._picture, plan)

    @classmethod
    def take(cls, planner: Planner, goal: Goal | None, frame: Frame) -> "Sight":
        setup = planner.setup
        if goal is not None:
            return cls.of_plan(setup, frame, planner.plan(frame.image, goal, False, **extras(frame)))
        try:
            objects = tuple(planner.observe(frame.image, **extras(frame)))
        except SlotpushError as error:
            if not isinstance(refusal := error.__cause__, Refusal):
                raise
            picture = Picture(setup, (), refusal.view, refusal.scene, blamed=refusal.pixels)
            return cls.of_plan(setup, frame, Plan(refusal.code, str(refusal), _picture=picture))
        return cls(thumbnail(setup.top_down(frame.image)), objects, Picture(setup, ()))

    @property
    def refused(self) -> bool:
        return self.plan is not None and self.plan.status == "refused"

    def looks_like(self, frame: Frame) -> bool:
        return not differ(self.thumbnail, thumbnail(self.picture.setup.top_down(frame.image)))

    def push_for(self, planner: Planner, frame: Frame) -> Plan | None:
        """The plan that the page shows, if a new frame has every object where this one had."""
        if self.plan is None or self.plan.push is None or not self.looks_like(frame):
            return None
        now = Sight.take(planner, None, frame).objects
        if len(now) != len(self.objects):
            return None
        ours, theirs = (np.array([(o.x, o.y) for o in objects]) for objects in (self.objects, now))
        return self.plan if np.linalg.norm(ours[:, None] - theirs, axis=2).min(1).max() <= STILL else None

    def goal_of(self, row: int) -> np.ndarray | None:
        """The x, y and turn that an object is wanted at."""
        goals = self.picture.goals
        return goals[row] if goals is not None and np.isfinite(goals[row]).all() else None

    def shapes(self) -> dict[str, Any]:
        plan, scene = self.plan, self.picture.scene
        objects = [
            {
                "name": seen.name,
                "color": "#{:02x}{:02x}{:02x}".format(*SLOT_COLORS[row % len(SLOT_COLORS)]),
                "at": _list([seen.x, seen.y]),
                "radius": seen.radius,
                "outline": _list(seen.outline),
                "goal": _list(self.goal_of(row)),
                "predicted": None if plan is None or plan.predicted is None else _list(plan.predicted[row]),
                "errors": None if plan is None or plan.errors is None else _list(plan.errors[row]),
            }
            for row, seen in enumerate(self.objects)
        ]
        return {
            "objects": objects,
            "obstacles": [_list(found.outline) for found in (scene.obstacles if scene else ())],
            "blamed": list(map(_list, self._blamed())),
            "regions": list(map(_list, self.picture.shapes)),
            "push": _list(plan and plan.push),
        }

    def _blamed(self) -> list[np.ndarray]:
        """Rings round the pixels that caused a refusal."""
        view, pixels = self.picture.view, self.picture.blamed
        if view is None or pixels is None:
            return []
        mask = cv2.resize(pixels.astype(np.uint8), view.image.shape[1::-1])
        rings, _ = cv2.findContours(cv2.dilate(mask, HALO), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return [view.canvas.to_points(ring[:, 0]) for ring in rings]


def backdrop(frame: Frame, setup: Setup) -> str:
    """The workspace from above, as a data URL."""
    image = frame.image
    if setup.calibration is not None and setup.is_raw(image):
        image = rectifier(setup.calibration, setup.workspace, setup.object_height, LONGEST_SIDE)(image)
    if (scale := LONGEST_SIDE / max(image.shape)) < 1:
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    _, jpeg = cv2.imencode(
        ".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, QUALITY]
    )
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"


def _list(values: Any) -> Any:
    return None if values is None else np.asarray(values, float).round(4).tolist()
