import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.robot import open_camera


@pytest.fixture
def stream():
    """An MJPEG camera on loopback. Its frames are all `color`, and end when that is None."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(ConnectionError):
                while (color := server.color) is not None:
                    jpeg = cv2.imencode(".jpg", np.full((48, 64, 3), color[::-1], np.uint8))[1].tobytes()
                    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                    self.wfile.write(head + jpeg + b"\r\n")
                    time.sleep(0.01)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.color = (200, 0, 0)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.color = None
    server.shutdown()
    server.server_close()


def setup_file(folder, settings):
    (folder / "setup.yaml").write_text(f"camera: {{driver: opencv, {settings}}}")
    return folder / "setup.yaml"


def test_a_frame_is_rgb_and_never_from_the_queue_and_a_dead_camera_is_named(stream, tmp_path):
    with open_camera(setup_file(tmp_path, f"source: 'http://127.0.0.1:{stream.server_port}/'")) as camera:
        for color in ((0, 200, 0), (0, 0, 200)):
            time.sleep(0.2)  # a push, during which frames of the old colour pile up
            stream.color = color
            np.testing.assert_allclose(camera.read().image[20, 20], color, atol=6)
        stream.color = None
        with pytest.raises(ConnectionError, match="no more frames"):
            camera.read()


def test_a_video_file_plays_at_its_own_pace_and_a_wrong_size_is_refused(tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "table.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 20, (64, 48))
    for shade in range(200):
        video.write(np.full((48, 64, 3), shade, np.uint8))
    video.release()
    with open_camera(setup_file(tmp_path, "source: table.avi")) as camera:
        assert 0 < camera.read().image.mean() < camera.read().image.mean() < 100
    wrong = setup_file(tmp_path, "source: table.avi, size: [640, 480]")
    with pytest.raises(SlotpushError, match="gives 64 x 48"), open_camera(wrong) as camera:
        camera.read()


def test_a_source_that_cannot_be_opened_is_named(tmp_path):
    with (
        pytest.raises(SlotpushError, match="cannot be opened"),
        open_camera(setup_file(tmp_path, f"source: {tmp_path}/gone.avi")),
    ):
        pytest.fail("The camera was opened.")
