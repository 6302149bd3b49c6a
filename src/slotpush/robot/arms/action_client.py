"""An action client that may be asked from another thread than the one that spins its node."""

import threading
from typing import Any

from rclpy.action import ActionClient


class ThreadSafeClient(ActionClient):
    """rclpy notes a request only after sending it, and drops an answer that is taken before that.

    So whoever asks from another thread holds `asking`.
    """

    def __init__(self, *arguments: Any) -> None:
        self.asking = threading.Lock()
        super().__init__(*arguments)

    def take_data(self) -> Any:
        with self.asking:
            return super().take_data()
