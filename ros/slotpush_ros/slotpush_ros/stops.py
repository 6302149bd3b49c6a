"""How a goal ends. It needs no ROS."""

from enum import Enum

from slotpush.planner import Code


class End(str, Enum):
    """The node's own result codes, beside those of `plan.code`. Programs may rely on these names."""

    DRY_RUN = "dry_run"
    HOVERED = "hovered"
    HOVER_FIRST = "hover_first"
    UNREACHABLE = "unreachable"
    BUDGET_SPENT = "budget_spent"
    TIMEOUT = "timeout"
    CANCELED = "canceled"
    DEACTIVATED = "deactivated"
    CAMERA_SILENT = "camera_silent"
    EXECUTOR_SILENT = "executor_silent"
    EXECUTOR_FAILED = "executor_failed"
    BAD_INPUT = "bad_input"


SUCCESSES = (Code.REACHED, End.DRY_RUN, End.HOVERED)


class Stop(Exception):
    """Ends a goal, from wherever it is waiting."""

    def __init__(self, code: Code | End, reason: str) -> None:
        super().__init__(reason)
        self.code, self.reason = code, reason
