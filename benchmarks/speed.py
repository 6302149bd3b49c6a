"""How long a decision takes, against pytorch_mppi and a search on PyBullet. docs/results.md has the method.

python benchmarks/speed.py --json
"""

import json as jsonlib
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from itertools import count, islice, product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import tyro
from tqdm import tqdm

sys.path.insert(0, str(Path(__file__).parents[1]))  # so that it runs as a script too

from benchmarks.baselines import simulated
from benchmarks.mppi import ACTIONS, PRIMED, Setting, mppi_push
from slotpush.core.setup import Setup
from slotpush.planner import Planner
from slotpush.planner.bundles import SHIPPED
from slotpush.planner.search.choice import WIDE_EFFORTS, Choice, Problem, choose
from slotpush.planner.search.dynamics import Dynamics
from slotpush.sim.objects.part import Part
from slotpush.sim.table import Table
from slotpush.workflows.evaluate.episodes import Trial, play
from slotpush.world_model.model import WorldModel

SAMPLES = (32, 64, 128, 256, 512, 1024, 2048)
ITERATIONS = (1, 2, 4)
ROLLOUTS = (2, 4, 8, 16, 32, 64, 128, 256)  # of the search on PyBullet
LATENCY_PUSHES = 60  # for each number of objects other than five
TEMPERATURES = (0.0005, 0.003)


@dataclass(frozen=True)
class Decision:
    """One that slotpush met in an episode, with the true state that it was made in."""

    problem: Problem
    parts: tuple[Part, ...]
    truth: np.ndarray

    def progress(self, table: Table, push: np.ndarray | None) -> float:
        """How far the cost falls when the simulator makes the push."""
        if push is None:
            return 0.0
        after = self.simulator(table)(self.problem.sampler.scene.poses[None], push[None])[0]
        return self.problem.now - float(self.problem.cost(after)[0])

    def simulator(self, table: Table) -> Dynamics:
        table.reset(self.parts, self.truth)
        return simulated(table, self.truth, self.problem.sampler.scene)


class Recorder(Planner):
    last: Problem

    def _choose(self, problem: Problem, rng: np.random.Generator, deadline: float) -> Choice | None:
        self.last = problem
        return super()._choose(problem, rng, deadline)


def decisions(planner: Recorder, trial: Trial, seed: int) -> Iterator[tuple[Decision, float]]:
    """The pushes of a task's episodes, each with the seconds from image to push."""
    with closing(trial.make_env()) as env:
        planner._use(planner.model.on(env.setup))
        for number in count(seed):
            for step in play(trial, env, planner, number):
                if step.plan is not None and step.plan.push is not None:
                    yield Decision(planner.last, env.table.physics.parts, step.info["poses"]), step.seconds


def measure(
    choose: Callable[[Decision], Any], cases: list[Decision], table: Table
) -> tuple[float, np.ndarray]:
    """The median milliseconds of CPU time, and each push's true progress in millimetres."""
    seconds, pushes = [], []
    for case in cases:
        started = time.process_time()
        pushes.append(choose(case))
        seconds.append(time.process_time() - started)
    progress = [case.progress(table, push) for case, push in zip(cases, pushes, strict=True)]
    return 1000 * float(np.median(seconds)), 1000 * np.array(progress)


def tune_mppi(
    kinds: list[str], model: WorldModel, cases: list[Decision], table: Table, ours: np.ndarray
) -> list[dict[str, Any]]:
    """Try settings from the least work up, until no further one could be faster than one that matches."""

    def attempt(setting: Setting) -> dict[str, Any]:
        torch.manual_seed(0)
        choose = partial(mppi_push, model.dynamics, setting, rng=np.random.default_rng(0))
        ms, progress = measure(lambda case: choose(case.problem), cases, table)
        gap = ours - progress
        matches = bool(gap.mean() <= gap.std() / len(gap) ** 0.5)
        return {**asdict(setting), "ms": ms, "progress_mm": progress.mean(), "matches": matches}

    tried = [attempt(Setting(kind, 128, 2, heat)) for kind, heat in product(kinds, TEMPERATURES)]
    ranked = sorted(tried, key=lambda row: -row["progress_mm"])
    # The kind of action that leads with little work may level off, so the second is tried too.
    leaders = [ranked[0], *[row for row in ranked if row["actions"] != ranked[0]["actions"]][:1]]
    sizes = sorted(product(SAMPLES, ITERATIONS), key=lambda size: (size[0] * size[1], size[1]))
    sizes = [size for size in sizes if size[0] * size[1] <= SAMPLES[-1]]
    for (samples, iterations), best in tqdm(list(product(sizes, leaders)), "tune MPPI"):
        if any(
            row["matches"] and row["samples"] * row["iterations"] <= samples * iterations for row in tried
        ):
            break
        tried.append(attempt(Setting(best["actions"], samples, iterations, best["temperature"])))
    return tried


def race(planner: Planner, model: WorldModel, setting: Setting, cases: list[Decision]) -> list[float]:
    """The median milliseconds of slotpush, of MPPI on torch, and of MPPI on slotpush's dynamics function.

    They take turns, and only CPU time counts, so that a busy machine treats all three alike.
    """
    rng = np.random.default_rng(0)
    rivals = [partial(mppi_push, dynamics, setting, rng=rng) for dynamics in (model.dynamics, None)]
    ours, seconds = partial(planner._choose, rng=rng, deadline=np.inf), np.zeros((len(cases), 3))
    for row, case in zip(seconds, cases, strict=True):
        for column, runner in enumerate([ours, *rivals]):
            started = time.process_time()
            runner(case.problem)
            row[column] = time.process_time() - started
    return [1000 * float(median) for median in np.median(seconds, 0)]


def compare(
    planner: Planner, model: WorldModel, tried: list[dict[str, Any]], cases: list[Decision]
) -> dict[str, Any]:
    """Race the fastest setting that matches. If none does, the one that came nearest gives a lower bound."""
    matching = [row for row in tried if row["matches"]]
    rival = min(matching, key=lambda r: r["ms"]) if matching else max(tried, key=lambda r: r["progress_mm"])
    ms, torch_ms, same_ms = race(
        planner, model, Setting(*(rival[key.name] for key in fields(Setting))), cases
    )
    return rival | {"ms": torch_ms, "ms_same_dynamics": same_ms, "ms_slotpush": ms}


def against_simulator(
    planner: Recorder, task: str, pushes: int, seed: int, enough: float = np.inf
) -> dict[str, Any]:
    """The same search on PyBullet and the true state, with the fewest rollouts that match our progress.

    A rival that is `enough` times slower gets no more rollouts, so its speedup is a lower bound.
    """
    cases = [case for case, _ in islice(decisions(planner, Trial(task), seed), pushes)]
    rng, tried = np.random.default_rng(0), []
    with closing(Table(planner.setup)) as table:

        def push(problem: Problem) -> np.ndarray | None:
            return (choice := choose(problem, rng)) and choice.push

        ms, ours = measure(lambda case: push(case.problem), cases, table)
        for rollouts in ROLLOUTS:
            # As in our own search, only a large effort gives a share of its rollouts to refining.
            samples = rollouts // 5 * (rollouts > WIDE_EFFORTS[0].rollouts)
            effort = replace(
                WIDE_EFFORTS[1], samples=samples, rounds=2 * bool(samples), rollouts=rollouts - 2 * samples
            )
            runs = []
            for case in cases:  # laying the table is not timed
                problem = replace(case.problem, dynamics=case.simulator(table), efforts=(effort,))
                runs.append(np.hstack(measure(lambda _, problem=problem: push(problem), [case], table)))
            times, progress = np.transpose(runs)
            gap = ours - progress
            matches = bool(gap.mean() <= gap.std() / len(gap) ** 0.5)
            tried.append({"rollouts": rollouts, "ms": np.median(times), "progress_mm": progress.mean()})
            if matches or tried[-1]["ms"] > enough * ms:
                break
    return {
        "speedup": tried[-1]["ms"] / ms,
        "ms": ms,
        "progress_mm": ours.mean(),
        "matched": matches,
        "tried": tried,
    }


def main(
    bundle: Path = SHIPPED["compact"],
    pushes: int = 400,
    contact_pushes: int = 60,
    threads: int = 1,
    seed: int = 1_000_000,
    json: bool = False,
) -> None:
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    planner, (model, _) = Recorder.load(bundle, threads=threads), WorldModel.load(bundle)
    latency = {}
    for objects in tqdm((1, 5, 10, 20, 32), "image to push"):
        wanted = pushes if objects == 5 else min(pushes, LATENCY_PUSHES)
        trial = Trial("pose" if objects <= 10 else "sort", "test" if objects > 1 else "all", objects)
        met, seconds = zip(*islice(decisions(planner, trial, seed), wanted), strict=True)
        median, p95 = 1000 * np.percentile(seconds, [50, 95])
        latency[objects] = {"median": median, "p95": p95}
        if objects == 5:
            cases = list(met)

    rng = np.random.default_rng(0)
    with closing(Table(Setup())) as table:
        _, progress = measure(lambda case: planner._choose(case.problem, rng, np.inf).push, cases, table)
        plain = tune_mppi([kind for kind in ACTIONS if kind != PRIMED], model, cases, table, progress)
        primed = tune_mppi([PRIMED], model, cases, table, progress)
    rival, primed_rival = (compare(planner, model, tried, cases) for tried in (plain, primed))
    contact = {"free": (free := against_simulator(planner, "free", contact_pushes, seed))}
    # A sweep takes far longer to simulate, and its progress varies far less.
    contact["gather"] = against_simulator(planner, "gather", contact_pushes // 6 + 1, seed, free["speedup"])
    result = {
        "speedup_vs_simulator": min(row["speedup"] for row in contact.values()),
        "speedup_vs_mppi": rival["ms"] / rival["ms_slotpush"],
        "speedup_same_dynamics": rival["ms_same_dynamics"] / rival["ms_slotpush"],
        "speedup_same_prior": primed_rival["ms_same_dynamics"] / primed_rival["ms_slotpush"],
        "threads": threads,
        "slotpush": {"ms": rival["ms_slotpush"], "progress_mm": progress.mean()},
        "mppi": rival,
        "mppi_same_prior": primed_rival,
        "simulator": contact,
        "image_to_push_ms": latency,
        "mppi_settings": plain + primed,
    }
    rounded = jsonlib.loads(jsonlib.dumps(result), parse_float=lambda text: float(f"{float(text):.4g}"))
    print(jsonlib.dumps(rounded) if json else "\n".join(f"{key}: {value}" for key, value in rounded.items()))


if __name__ == "__main__":
    tyro.cli(main)
