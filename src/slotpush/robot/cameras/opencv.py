"""Whatever OpenCV opens: a webcam, a stream or a video file."""

import math
import threading
import time
from concurrent.futures import Future, wait
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import cv2

from slotpush.core.errors import SlotpushError
from slotpush.robot.cameras.exposure import LONGEST, Exposure
from slotpush.robot.interfaces import Frame

SILENCE = 10.0  # s without a frame; a webcam's first may take several
FILE_RATE = 30.0  # frames a second, for a file that gives none


class OpenCVCamera:
    """Drivers queue frames until they are asked for, so a thread drains the queue all the time.

    `latency` is the most seconds from a frame's exposure to its arrival.
    """

    def __init__(self, source: int | str, size: tuple[int, int] | None, latency: float) -> None:
        self._latency, self._capture = latency, cv2.VideoCapture(source)
        # A stream's address may hold a password.
        self._name = f"The camera {str(source).rpartition('@')[2]}"
        if not self._capture.isOpened():
            raise SlotpushError(
                f"{self._name} cannot be opened. Check that it is plugged in and that no other program has "
                "it, or set `source` under `camera` to its number, device or address."
            )
        if size is not None:
            self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        self._size, self._period, self._exposure = size, 0.0, Exposure()
        if isinstance(source, str) and Path(source).is_file():
            self._period = 1 / (max(self._capture.get(cv2.CAP_PROP_FPS), 0) or FILE_RATE)
            self._exposure.settled = True
        self._requests: SimpleQueue[tuple[float, Future[Frame]]] = SimpleQueue()
        self._closed, self._ended = threading.Event(), Future[Any]()
        threading.Thread(target=self._drain, name="camera", daemon=True).start()

    def read(self) -> Frame:
        answer: Future[Frame] = Future()
        self._requests.put((time.monotonic() + self._latency, answer))
        wait(
            [answer, self._ended],
            self._latency + SILENCE + LONGEST * (not self._exposure.settled),
            "FIRST_COMPLETED",
        )
        if not answer.done():
            raise ConnectionError(f"{self._name} gives no more frames. Check its cable.")
        frame = answer.result()
        if self._size not in (None, size := frame.image.shape[1::-1]):
            raise SlotpushError(
                f"{self._name} gives {size[0]} x {size[1]} pixels, and not the setup's `size`. Choose one "
                "that it offers."
            )
        return frame

    def close(self) -> None:
        self._closed.set()
        wait([self._ended], 1.0)

    def _drain(self) -> None:
        after, answer = math.inf, None
        try:
            while not self._closed.wait(self._period):
                began = time.monotonic()
                if not self._capture.grab():
                    return
                while not self._requests.empty():
                    after, answer = self._requests.get()
                if self._exposure.settled and (answer is None or began < after):
                    continue
                decoded, image = self._capture.retrieve()
                if decoded and not self._exposure.settled:
                    self._exposure.add(image)
                elif decoded and answer is not None:
                    answer.set_result(Frame(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), taken=time.monotonic()))
                    answer = None
        finally:
            self._capture.release()
            self._ended.set_result(None)
