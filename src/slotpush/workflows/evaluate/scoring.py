"""Score a planner over many seeded episodes."""

import base64
import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.stats import binomtest

from slotpush.core.errors import require
from slotpush.core.formats.bundle import read_manifest
from slotpush.core.formats.files import claim_folder, read_json, require_claimed, sha256, stamp, write_json
from slotpush.core.jobs.parallel import check_engine, parallel_map
from slotpush.core.library.entries import MeshSource, read_entries
from slotpush.core.setup import Setup, calibration_path
from slotpush.planner.bundles import locate
from slotpush.planner.drawing import with_push
from slotpush.workflows.evaluate.episodes import Step, Trial, play, summary
from slotpush.workflows.evaluate.report import HARMS, write_report

RESULTS_FILE = "results.json"
MAX_EPISODES = 100_000
CHUNK = 5  # episodes in one job, which is also the most that an interruption loses for each worker
MAX_REPLAYS = 12


@dataclass(frozen=True)
class _Chunk:
    trial: Trial
    seeds: range
    path: Path


def evaluate(
    trial: Trial,
    episodes: int,
    seed: int,
    out: Path | None,
    workers: int | None = None,
    ray: str | None = None,
) -> dict[str, Any]:
    """Run the seeds from `seed` up, and write results.json and report.html. An interrupted run resumes."""
    require(1 <= episodes <= MAX_EPISODES, f"episodes must be 1 to {MAX_EPISODES:,}, not {episodes}.")
    require(seed >= 0, f"The seed must be zero or more, not {seed}.")
    check_engine(workers, ray)
    with closing(trial.make_env()) as env:
        next(play(trial, env, trial.make_planner(env), seed))  # a mistake shows before anything is written
    config = {
        **asdict(trial),
        "split": env.split,
        "episodes": episodes,
        "seed": seed,
        "sha256": _inputs(trial),
    }
    digest = hashlib.sha256(json.dumps(config).encode()).hexdigest()[:8]
    out = out or Path("runs", f"evaluate-{trial.task}-{env.split}-{digest}")
    with claim_folder(out, "evaluate", config):
        seeds = range(seed, seed + episodes)
        chunks = [
            _Chunk(trial, seeds[i : i + CHUNK], out / "unfinished" / f"{i}.json")
            for i in range(0, episodes, CHUNK)
        ]
        missing = [chunk for chunk in chunks if not chunk.path.exists()]
        list(parallel_map(_run_chunk, missing, workers, f"evaluate {trial.task}", f"x{CHUNK} episodes", ray))
        rows = []
        replays: dict[int, list[str]] = {}
        for chunk in chunks:
            for row in read_json(chunk.path)["episodes"]:
                if (replay := row.pop("replay")) and len(replays) < MAX_REPLAYS:
                    replays[row["seed"]] = replay
                rows.append(row)
        results = {**stamp("evaluation"), **config, **figures(rows), "report": str(out / "report.html")}
        write_report(out / "report.html", results, rows, replays)
        write_json(out / RESULTS_FILE, {**results, "per_episode": rows})
        shutil.rmtree(out / "unfinished")
    return results


def _inputs(trial: Trial) -> dict[str, str]:
    """Hashes of the files that decide the results, so that a run never resumes with other ones."""
    files = {key: sha256(Path(path)) for key in ("library", "setup", "goal") if (path := getattr(trial, key))}
    if trial.setup and Setup.load(trial.setup).calibration:
        files["calibration"] = sha256(calibration_path(Path(trial.setup)))
    shapes = [entry.shape for entry in read_entries(Path(trial.library))] if trial.library else []
    if meshes := [shape for shape in shapes if isinstance(shape, MeshSource)]:
        from slotpush.core.library.mesh import source_hashes  # trimesh takes a second to import

        files["meshes"] = hashlib.sha256(json.dumps(list(map(source_hashes, meshes))).encode()).hexdigest()
    return read_manifest(locate(trial.bundle, Setup.load(trial.setup)))["sha256"] | files


def _run_chunk(chunk: _Chunk) -> None:
    require_claimed(chunk.path.parents[1])
    cv2.setNumThreads(1)
    rows = []
    with closing(chunk.trial.make_env()) as env:
        planner = chunk.trial.make_planner(env)
        for seed in chunk.seeds:
            steps = list(play(chunk.trial, env, planner, seed))
            row = summary(steps, seed, env.task.angle_tolerance is not None)
            rows.append(
                row | {"replay": None if row["outcome"] == "success" else _replay(steps, env.episode_setup)}
            )
    write_json(chunk.path, {"episodes": rows})


def _replay(steps: Sequence[Step], setup: Setup) -> list[str]:
    """The goal and then each look with its push, as base64 JPEG."""
    looks = [with_push(setup.top_down(step.image), getattr(step.plan, "push", None), setup) for step in steps]
    encoded = (
        cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
        for image in (setup.top_down(steps[0].goal_image), *looks)
    )
    return [base64.b64encode(data.tobytes()).decode() for data in encoded]


def figures(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    outcomes = Counter(row["outcome"] for row in rows)
    solved = [row for row in rows if row["outcome"] == "success"]
    result: dict[str, Any] = {"successes": len(solved), "false_claims": outcomes["false claim"]}
    for name, count in (("success", len(solved)), ("false_claim", outcomes["false claim"])):
        interval = binomtest(count, len(rows)).proportion_ci(0.95, "wilson")
        result |= {
            f"{name}_rate": count / len(rows),
            f"{name}_interval": [round(float(b), 4) for b in interval],
        }
    return result | {
        "failures": {cause: count for cause, count in outcomes.most_common() if cause != "success"},
        "blocked_pushes": sum(row["blocked"] for row in rows),
        "strokes": sum(row["pushes"] for row in rows),
        **{harm: sum(row.get(harm, 0) for row in rows) for harm in HARMS},
        "pushes_when_solved": _spread([row["pushes"] for row in solved]),
        "position_error_mm": _spread([row["position_error_mm"] for row in rows]),
        "angle_error_deg": _spread([row["angle_error_deg"] for row in rows]),
        "decision_ms": _spread([ms for row in rows for ms in row["decision_ms"]]),
    }


def _spread(values: Sequence[float | None]) -> dict[str, float] | None:
    if not values or None in values:
        return None
    array = np.array(values, float)
    found = {"mean": array.mean(), "median": np.median(array), "p95": np.percentile(array, 95)}
    return {key: round(float(value), 2) for key, value in found.items()}


def headline(results: dict[str, Any]) -> str:
    (low, high), pushes = results["success_interval"], results["pushes_when_solved"]
    lines = [
        f"{results['task']} on {results['split']}: {results['successes']} of {results['episodes']} solved, "
        f"{results['success_rate']:.1%} (95% interval {low:.1%} to {high:.1%})"
        + (f", in {pushes['mean']:.1f} pushes on average." if pushes else "."),
        *(f"  {count} x {cause}" for cause, count in results["failures"].items()),
        " ".join(
            f"{label}: {results[key]}."
            for key, label in {"false_claims": "False claims", **HARMS}.items()
            if key in results
        ),
        f"Report: {results['report']}",
    ]
    return "\n".join(lines)
