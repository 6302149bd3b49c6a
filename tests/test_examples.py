import re
import runpy
from pathlib import Path

from slotpush.sim.tasks import TASKS

EXAMPLES = Path(__file__).parents[1] / "examples"


def printed(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return capsys.readouterr().out


def test_an_own_cost_changes_the_path(capsys):
    without, with_it = re.findall(
        r"reached, aiming no nearer the centre than (\S+) m", printed("own_cost.py", capsys)
    )
    assert float(without) < 0.06 < float(with_it)


def test_own_dynamics_solve_a_task(capsys):
    assert printed("own_dynamics.py", capsys).startswith("reached")


def test_an_own_task_is_solved_only_with_the_learned_transition(capsys):
    learned, still = map(int, re.findall(r"(\d) of 3", printed("own_task.py", capsys)))
    del TASKS["turn"]
    assert learned == 3 > still


def test_an_own_camera_and_arm_solve_a_task(capsys):
    assert printed("own_arm.py", capsys).startswith("reached")
