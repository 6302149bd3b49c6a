"""A RealSense's colour image, with its depth aligned to it."""

import time
from pathlib import Path

import numpy as np
import pyrealsense2 as rs

from slotpush.core.errors import SlotpushError
from slotpush.robot.cameras.exposure import Exposure
from slotpush.robot.interfaces import Frame

SILENCE = 10.0  # s without a frame


class RealSenseCamera:
    """`source` is a serial number, a recording to play, or None for any camera."""

    def __init__(
        self, source: str | Path | None, size: tuple[int, int] | None, latency: float, depth: bool
    ) -> None:
        config = rs.config()
        if isinstance(source, Path):
            config.enable_device_from_file(str(source))
        elif source is not None:
            config.enable_device(source)
        config.enable_stream(rs.stream.color, *(size or (0, 0)), rs.format.rgb8, 0)  # 0 leaves a choice open
        if depth:
            config.enable_stream(rs.stream.depth)
        try:
            self._pipeline = rs.pipeline()
            self._pipeline.start(config)
        except RuntimeError as error:
            raise SlotpushError(
                f"No RealSense could be started ({error}). Check that it is on a USB 3 port, that no other "
                "program has it, and the `source` and `size` under `camera`."
            ) from error
        self._align, self._latency = rs.align(rs.stream.color) if depth else None, latency
        self._exposure = Exposure()
        self._exposure.settled = isinstance(source, Path)

    def read(self) -> Frame:
        after = time.monotonic() + self._latency
        while not self._exposure.settled:
            self._exposure.add(np.asarray(self._next().get_color_frame().get_data()))
        while time.monotonic() < after:
            self._next()
        if self._align is None:
            return Frame(np.array(self._next().get_color_frame().get_data()), taken=time.monotonic())
        frames = self._align.process(self._next())
        depth = frames.get_depth_frame()
        # Copies, because the library reuses its buffers.
        metres = np.asarray(depth.get_data()) * np.float32(depth.get_units())
        return Frame(np.array(frames.get_color_frame().get_data()), metres, taken=time.monotonic())

    def close(self) -> None:
        self._pipeline.stop()

    def _next(self) -> "rs.composite_frame":
        try:
            return self._pipeline.wait_for_frames(round(SILENCE * 1000))
        except RuntimeError as error:
            raise ConnectionError(
                f"The RealSense gives no more frames ({error}). Check its cable."
            ) from error
