"""A simulated arm as Feetech STS3215 servos on a serial port, which is what an SO-101 is to its driver."""

import os
import select
import threading
import time
import tty

import numpy as np

from slotpush.sim.robots.urdf_robot import UrdfRobot

PING, READ, WRITE, SYNC_READ, SYNC_WRITE = 0x01, 0x02, 0x03, 0x82, 0x83
# Addresses in a servo's memory. Words have their low byte first.
MODEL, LOWEST, HIGHEST, TORQUE, GOAL, POSITION = 3, 9, 11, 40, 42, 56
STS3215 = 777
STEPS, MIDDLE = 4095, 2047.5  # of the encoder: in one turn, and at the angle 0
TICK = 0.02  # s
MAX_TICK = 0.1  # s; on a busy machine the world slows down


class ServoBus:
    """A thread serves the pseudo-terminal `port`, and keeps the world going in real time.

    The servos have the ids 1 to `count`. Those beyond the arm's joints, such as a gripper's, move nothing.
    Hold `lock` to touch the world or to replace `robot`.
    """

    def __init__(self, robot: UrdfRobot, count: int = 6) -> None:
        self.robot, self.lock, self.goals_written = robot, threading.RLock(), 0
        self._memory = {number: bytearray(256) for number in range(1, count + 1)}
        for memory in self._memory.values():
            for address, word in ((MODEL, STS3215), (HIGHEST, STEPS), (POSITION, STEPS // 2)):
                _put(memory, address, word)
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        self.port, self._closed = os.ttyname(self._theirs), False
        self._thread = threading.Thread(target=self._serve, name="servos", daemon=True)
        self._thread.start()

    @property
    def powered(self) -> bool:
        return all(memory[TORQUE] for memory in self._memory.values())

    def close(self) -> None:
        self._closed = True
        self._thread.join()
        os.close(self._ours)
        os.close(self._theirs)

    def _serve(self) -> None:
        pending, self._clock = b"", time.monotonic()
        while not self._closed:
            written, asked = self.goals_written, select.select([self._ours], [], [], 2 * TICK)[0]
            with self.lock:
                # On a busy machine this thread may be late, and two readings alike would pass for rest.
                if not asked or time.monotonic() - self._clock > 2 * TICK:
                    self._catch_up()
                if asked:
                    pending = self._consume(pending + os.read(self._ours, 4096))
                if self.goals_written > written:  # the driver is not waiting for an answer now
                    self._catch_up()

    def _catch_up(self) -> None:
        self._clock, before = time.monotonic(), self._clock
        self.robot.advance(min(self._clock - before, MAX_TICK))

    def _consume(self, data: bytes) -> bytes:
        """Answer each whole packet: FF FF, id, length, instruction, parameters, checksum. Return the rest."""
        while (start := data.find(b"\xff\xff")) >= 0 and len(data) >= start + 4:
            end = start + 4 + data[start + 3]
            if len(data) < end:
                break
            body, checksum, data = data[start + 2 : end - 1], data[end - 1], data[end:]
            if len(body) >= 3 and checksum == ~sum(body) & 0xFF:
                os.write(self._ours, self._answer(body[0], body[2], body[3:]))
        return data

    def _answer(self, number: int, instruction: int, given: bytes) -> bytes:
        if instruction in (READ, SYNC_READ):
            for memory, angle in zip(self._memory.values(), self.robot.read(), strict=False):
                _put(memory, POSITION, round(MIDDLE + angle * STEPS / (2 * np.pi)))
            asked = [n for n in (given[2:] if instruction == SYNC_READ else [number]) if n in self._memory]
            return b"".join(_status(n, self._memory[n][given[0] : given[0] + given[1]]) for n in asked)
        if instruction == SYNC_WRITE:
            size = given[1] + 1
            self._write(given[0], {given[at]: given[at + 1 : at + size] for at in range(2, len(given), size)})
        elif instruction == WRITE:
            self._write(given[0], {number: given[1:]})
        return _status(number, b"") if instruction in (PING, WRITE) and number in self._memory else b""

    def _write(self, address: int, values: dict[int, bytes]) -> None:
        for number in values.keys() & self._memory.keys():
            self._memory[number][address : address + len(values[number])] = values[number]
        if address == GOAL and self.powered:
            goals = self.robot.read()
            for number in values.keys() & range(1, len(goals) + 1):
                low, goal, high = (_word(self._memory[number], at) for at in (LOWEST, GOAL, HIGHEST))
                goals[number - 1] = (min(max(goal, low), high) - MIDDLE) * 2 * np.pi / STEPS
            self.robot.command(goals)
            self.goals_written += 1


def _word(memory: bytearray, address: int) -> int:
    return int.from_bytes(memory[address : address + 2], "little")


def _put(memory: bytearray, address: int, word: int) -> None:
    memory[address : address + 2] = word.to_bytes(2, "little")


def _status(number: int, data: bytes | bytearray) -> bytes:
    body = bytes([number, len(data) + 2, 0]) + data
    return b"\xff\xff" + body + bytes([~sum(body) & 0xFF])
