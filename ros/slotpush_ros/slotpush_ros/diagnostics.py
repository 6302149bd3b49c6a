"""The planner node's three lines on /diagnostics."""

import time

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from slotpush_ros.jobs import Cell
from slotpush_ros.settings import Settings
from slotpush_ros.stops import SUCCESSES, End, Stop

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
NOTED_LOSS = 0.25  # of the frames


def statuses(
    name: str, cell: Cell | None, settings: Settings, state: str, last: Stop | None, problem: str
) -> list[DiagnosticStatus]:
    """`last` ended the last goal. `problem` is why the node cannot be configured, or cannot use a frame."""
    values = {"dry_run": settings.dry_run, "hovered": bool(cell and cell.hovered)}
    if cell is None:
        found = {"planner": (ERROR if problem else WARN, problem or state)}
    else:
        well = last is None or state == "busy" or last.code in (*SUCCESSES, End.CANCELED)
        found = {
            "planner": (OK, state) if well or last is None else (WARN, f"{last.code.value}: {last.reason}"),
            "camera": _camera(cell, settings, problem),
            "executor": (OK, f"Serving {cell.robot.name}.")
            if cell.robot.present
            else (WARN if settings.dry_run else ERROR, f"No node serves {cell.robot.name}."),
        }
    lines = [
        DiagnosticStatus(level=level, name=f"{name}: {part}", message=message, hardware_id="slotpush")
        for part, (level, message) in found.items()
    ]
    lines[0].values = [KeyValue(key=key, value=str(value).lower()) for key, value in values.items()]
    if cell is not None and (lost := cell.camera.losses.share) is not None:
        lines[1].values = [KeyValue(key="lost_frames_percent", value=f"{100 * lost:.0f}")]
    return lines


def _camera(cell: Cell, settings: Settings, problem: str) -> tuple[bytes, str]:
    camera, setup = cell.camera, cell.planner.model.setup
    frame, lost = camera.gate.newest, camera.losses.share or 0
    loss = (
        f" {lost:.0%} of the frames that CameraInfo announces are lost. Start the camera's driver with "
        "FASTRTPS_DEFAULT_PROFILES_FILE set to slotpush_ros's config/fastdds.xml, or use `compressed`."
        if lost > NOTED_LOSS
        else ""
    )
    if frame is None or time.monotonic() - camera.heard > settings.camera_timeout:
        return ERROR, f"No new frames on {camera.topic}.{loss}"
    if problem:
        return ERROR, problem
    if (delay := frame.age(frame.arrival)) > setup.max_frame_age:
        return ERROR, f"Frames arrive {delay:.1f} s after their stamps. See use_stamps and use_sim_time."
    if loss:
        return WARN, loss.strip()
    if camera.info is None and setup.calibration is not None:
        return WARN, "No CameraInfo, so the lens cannot be checked against the calibration."
    return OK, f"Frames arrive {delay:.2f} s after they are taken."
