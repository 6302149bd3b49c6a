"""What the page adds to a decision's time, and whether memory grows as frames go by. It needs Chromium.

Times are of this process's CPU, and leave out the browser's own.
"""

import json
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import tyro
from playwright.sync_api import sync_playwright

from slotpush.robot import open_camera
from slotpush.robot.blocking import Options
from slotpush.workflows.run.inputs import Inputs
from slotpush.workflows.run.report import Report
from slotpush.workflows.view.server import Exchange, serve
from slotpush.workflows.view.session import Session
from slotpush.workflows.view.sight import Sight


def resident_mb() -> float:
    return round(int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6, 1)


def main(frames: int = 1000, decisions: int = 20, bundle: Path = Path("compact")) -> None:
    """`decisions` of the `frames` are planned on, and each of the rest is shown with the last plan."""
    with ExitStack() as stack:
        setup = Path(stack.enter_context(tempfile.TemporaryDirectory()), "setup.yaml")
        setup.write_text("camera: {driver: sim, objects: 5}\narm: {driver: sim}\n")
        inputs, exchange = Inputs(setup, None, 0.01, 0.17, False, "refused", None, bundle, 0), Exchange()
        planner, camera = inputs.load()[0], stack.enter_context(open_camera(setup))
        goal, frame = planner.goal_from_image(camera.arranged_view.read().image), camera.read()
        options, report = Options(0, True, None, 15, 30), Report(setup.with_name("out"), inputs)
        session = Session(planner, goal, camera, stack, options, False, report, exchange)
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium")
        )
        page = browser.new_page()
        page.goto(stack.enter_context(serve(exchange, "127.0.0.1", 0)))
        devtools = page.context.new_cdp_session(page)
        planning, showing, memory = 0.0, [], {}
        for number in range(1, frames + 1):
            if (number - 1) % (frames // decisions) == 0:
                began = time.thread_time()
                plan = planner.plan(frame.image, goal, False)
                planning += time.thread_time() - began
            noisy = frame._replace(image=frame.image ^ np.uint8(number % 4))
            began = time.process_time()  # this counts the server's thread too
            session.show(Sight.of_plan(planner.setup, noisy, plan), noisy)
            time.sleep(0.035)  # in which the server sends it
            showing.append(time.process_time() - began)
            if number % (frames // 5) == 0:
                devtools.send("HeapProfiler.collectGarbage")
                heap = devtools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
                nodes = devtools.send("Memory.getDOMCounters")["nodes"]
                memory[number] = {
                    "process_mb": resident_mb(),
                    "page_heap_mb": round(heap, 2),
                    "page_nodes": nodes,
                }
        assert page.locator("#shapes .footprint").count() == 5
    decision, shown = 1000 * planning / decisions, 1000 * float(np.mean(showing))
    times = {"decision_ms": round(decision), "page_ms": round(shown, 1), "share": round(shown / decision, 3)}
    print(json.dumps({**times, "memory": memory}))


if __name__ == "__main__":
    tyro.cli(main)
