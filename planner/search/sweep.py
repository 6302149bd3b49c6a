"""How much of a blade's width sweeps. One that is tilted, bent or worn passes over low things at its ends."""

from dataclasses import dataclass, field, replace

import numpy as np

from slotpush.core.geometry import as_complex
from slotpush.core.tool import Tool
from slotpush.planner.model import Model
from slotpush.planner.perception.scene import Scene

SHARES = (1.0, 0.7, 0.45, 0.25)
TRUST = 0.05  # m of error, over all objects, that a narrower blade must save before it is believed in
FADE = 0.8  # what a stroke leaves of the earlier ones' errors


@dataclass
class Sweep:
    """It changes only what the model is asked. The vetoes always take the whole blade."""

    _errors: np.ndarray = field(default_factory=lambda: np.zeros(len(SHARES)))

    def tool(self, whole: Tool) -> Tool:
        return _narrowed(whole, SHARES[int((self._errors + TRUST * (np.array(SHARES) < 1)).argmin())])

    def learn(self, model: Model, before: Scene, push: np.ndarray, after: Scene) -> None:
        """Ask the model what each width would have done, and hold that against what was seen."""
        whole, slots = model.setup.pusher.tool, before.slots[None]
        if not whole.width:
            return
        for row, share in enumerate(SHARES):
            rollout = replace(model.rollout(), tool=_narrowed(whole, share))
            poses = rollout.of_slots(slots, model.layout, model.known(slots, None), push[None]).poses[0]
            apart = np.abs(as_complex(poses)[:, None] - as_complex(after.poses))
            self._errors[row] = FADE * self._errors[row] + apart.min(0).sum() + apart.min(1).sum()


def _narrowed(tool: Tool, share: float) -> Tool:
    return replace(tool, width=tool.width and max(share * tool.width, 2 * tool.radius))
