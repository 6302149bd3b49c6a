"""`slotpush run --view` on the simulated cell, with a person played in headless Chromium."""

import os
import re
import shutil
import signal
import threading
import time
from concurrent.futures import Future
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from slotpush.cli.main import main
from slotpush.core.geometry import wrap_angle
from slotpush.planner import Planner
from slotpush.workflows.run import simulated
from slotpush.workflows.view import server, session

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
WAIT = 60_000  # ms; a busy machine plans slowly
NAME = "<img src=x onerror=alert(1)>"

pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium on the PATH")


class Person:
    def __init__(self, page):
        self.page, (self.cell,) = page, simulated._open_cells.values()
        self.physics = self.cell.env.table.physics

    def _screen(self, point):
        return self.page.evaluate(
            "([x, y]) => { const p = new DOMPoint(x, -y).matrixTransform(table.getScreenCTM());"
            " return [p.x, p.y] }",
            list(map(float, point[:2])),
        )

    def drag(self, start, end):
        self.page.mouse.move(*self._screen(start))
        self.page.mouse.down()
        self.page.mouse.move(*self._screen(end), steps=3)
        self.page.mouse.up()

    def place(self, row, to):
        self.drag(self.physics.poses()[row], to)
        self.sees("#status", "ready")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text, timeout=WAIT)

    def awaits(self, condition):
        deadline = time.monotonic() + WAIT / 1000
        while not condition():
            assert time.monotonic() < deadline, self.page.locator("aside section").first.inner_text()
            time.sleep(0.02)

    def counts(self, selector, count):
        expect(self.page.locator(f"#shapes {selector}")).to_have_count(count, timeout=WAIT)


@pytest.fixture
def visit(tmp_path, monkeypatch):
    """Runs the command on the main thread, as a terminal does, and `script` on another."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(server, "SILENCE", WAIT / 1000)  # a busy machine starves the browser too
    shapes = {NAME: [[0, 0], [0.07, 0], [0.07, 0.04], [0, 0.04]], "wedge": [[0, 0], [0.07, 0], [0, 0.06]]}
    colors = ("d02020", "2020d0")
    objects = [
        {"name": n, "polygon": p, "color": c} for (n, p), c in zip(shapes.items(), colors, strict=True)
    ]
    Path("parts.yaml").write_text(yaml.safe_dump({"objects": objects}))

    def run(script, flags="--move --skip-hover", speedup=100, viewport=(1280, 720)):
        camera = {"driver": "sim", "objects": 2, "library": "parts.yaml", "speedup": speedup}
        Path("setup.yaml").write_text(yaml.safe_dump({"camera": camera, "arm": {"driver": "sim"}}))
        outcome = Future()

        def browse(address):
            try:
                with sync_playwright() as driver, driver.chromium.launch(executable_path=BROWSER) as browser:
                    page = browser.new_page(viewport=dict(zip(("width", "height"), viewport, strict=True)))
                    page.set_default_timeout(WAIT)
                    errors = []
                    page.on("pageerror", lambda error: errors.append(error))
                    page.goto(address)
                    person = Person(page)
                    person.counts(".footprint", 2)
                    script(person)
                    assert not errors
                outcome.set_result(address)
            except BaseException as error:
                outcome.set_exception(error)
            os.kill(os.getpid(), signal.SIGINT)

        def hear(text):
            if address := re.search(r"http://\S+", text):
                threading.Thread(target=browse, args=(address[0],), daemon=True).start()

        monkeypatch.setattr(session, "say", hear)
        status = main(f"run --view --bundle compact --library parts.yaml --out out {flags}".split())
        assert outcome.result(0).startswith("http://127.0.0.1:") and status == 0

    return run


def test_an_object_is_dragged_and_turned_and_run_takes_it_there(visit):
    def script(person):
        start = person.physics.poses()[0]
        to = start[:2] / 4
        person.place(0, to)
        assert np.array_equal(person.physics.poses()[0], start)  # nothing moves before a press
        person.page.locator(".handle").hover()
        person.page.mouse.down()
        person.page.mouse.move(*person._screen(to + 0.1 * np.array([-np.sin(0.8), np.cos(0.8)])), steps=3)
        person.page.mouse.up()
        person.sees("#errors", "°")
        person.press("Save goal")
        person.sees("#notice", "goal.yaml")
        person.press("Run")
        person.sees("#status", "reached")
        end = person.physics.poses()[0]
        assert np.linalg.norm(end[:2] - to) < 0.011 and abs(wrap_angle(end[2] - start[2] - 0.8, 2)) < 0.19
        person.sees("#errors", NAME)
        assert person.page.locator("#errors img").count() == 0

    visit(script)
    (target,) = Planner.load("compact", library="parts.yaml").goal_from_file("goal.yaml").targets
    assert target.object == NAME and target.yaw is not None
    assert "slotpush run: reached" in Path("out/report.html").read_text()


@pytest.mark.parametrize("how", ["Stop", "closing the page"])
def test_the_arm_halts_in_mid_stroke(visit, monkeypatch, how):
    speedup = 0.6
    follow, paths, ended = simulated._Rod.follow, [], threading.Event()

    def watched(rod, waypoints):
        paths.append(waypoints[1:3])  # only the stroke itself, which takes seconds
        try:
            follow(rod, paths[-1])
        finally:
            ended.set()

    def script(person):
        start = person.physics.poses()
        person.place(0, -start[0, :2] / 2)
        person.press("Run")
        person.awaits(lambda: paths)
        length = np.linalg.norm(np.subtract(*paths[0])[:2])
        time.sleep(0.25 * length / paths[0][1].speed / speedup)
        person.press("Stop") if how == "Stop" else person.page.close()
        assert ended.wait(1)
        time.sleep(1)
        moved = np.linalg.norm((person.physics.poses() - start)[:, :2], axis=1).max()
        assert len(paths) == 1 and 0 < moved < 0.6 * length
        if how == "Stop":
            person.sees("#notice", "Stopped")

    monkeypatch.setattr(simulated._Rod, "follow", watched)
    visit(script, speedup=speedup)
    assert "slotpush run: stopped" in Path("out/report.html").read_text()


def test_the_corners_come_first_and_step_makes_the_push_on_show(visit, monkeypatch):
    follow, paths = simulated._Rod.follow, []
    monkeypatch.setattr(simulated._Rod, "follow", lambda rod, path: paths.append(path) or follow(rod, path))

    def script(person):
        person.place(0, -person.physics.poses()[0, :2] / 2)
        expect(person.page.locator("#step")).to_be_disabled()
        person.press("Check the corners")
        person.press("Yes")
        expect(person.page.locator("#step")).to_be_enabled(timeout=WAIT)
        shown = [
            float(person.page.locator("#shapes circle.push").last.get_attribute(c)) for c in ("cx", "cy")
        ]
        person.press("Step")
        person.awaits(lambda: re.search("run: (out_of_pushes|reached)", Path("out/report.html").read_text()))
        assert list(map(len, paths)) == [2, 2, 2, 2, 4]
        np.testing.assert_allclose(paths[-1][1][:2], shown, atol=1e-4)

    visit(script, "--move")


def test_on_a_phone_regions_and_grasps_are_drawn_and_a_refusal_is_shown(visit):
    def script(person):
        page, poses = person.page, person.physics.poses()
        page.locator("#tools").get_by_text("Region", exact=True).click()
        person.drag((-0.1, -0.1), (0.1, 0.1))
        person.counts(".region", 1)
        page.locator("#tools").get_by_text("Keep out", exact=True).click()
        person.drag((0.27, 0.27), (0.295, 0.295))
        person.counts(".barred", 1)
        page.locator("#tools").get_by_text("Grasp", exact=True).click()
        person.drag(poses[0], poses[0])
        expect(page.locator("#shapes .region")).not_to_have_count(1, timeout=WAIT)
        person.press("Save goal")
        person.sees("#notice", "goal.yaml")
        person.press("Undo")
        person.counts(".region", 1)
        expect(page.locator("#run")).to_be_disabled()  # there is no --move
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        image = person.cell.env.table.frame()
        stranger = person.cell.setup.workspace.to_points(np.array([40, 30]), image.shape)
        person.cell.env.table.frame = lambda: cv2.circle(image.copy(), (40, 30), 11, (30, 160, 60), -1)
        person.sees("#reason", "The objects cover")
        ring = page.locator("#shapes .blamed").get_attribute("points")
        corners = np.array([point.split(",") for point in ring.split()], float)
        np.testing.assert_allclose((corners.min(0) + corners.max(0)) / 2, stranger, atol=0.01)

    visit(script, "", viewport=(390, 844))
    saved = yaml.safe_load(Path("goal.yaml").read_text())
    np.testing.assert_allclose(np.abs(saved["inside"][0]["polygon"]), 0.1, atol=0.003)
    assert saved["graspable"][0]["opening"] == 0.07 and len(saved["keep_out"]) == 1
