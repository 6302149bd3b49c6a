"""Which device trains, and how a step is tuned for it."""

import os
import shutil
import subprocess
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from slotpush.core.errors import SlotpushError, require, require_choice
from slotpush.core.jobs.parallel import allowed_cpus
from slotpush.world_model.precision import has_fast_bf16

MAX_LOADERS = 16  # for each GPU; every one imports torch, which takes a few hundred MB

Terms = dict[str, Tensor]


def choose_device(name: str) -> torch.device:
    """`auto` never falls back to the CPU on a machine with a GPU: the run would be many times slower."""
    require_choice("device", name, ("auto", "cpu", "cuda"))
    if name == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        gpu = _installed_gpu()
        if gpu is None:
            require(name == "auto", "--device cuda was asked for, but no GPU is visible. Use --device cpu.")
            return torch.device("cpu")
        require(
            torch.version.cuda,
            f"This machine has a GPU ({gpu}), but torch {torch.__version__} was built without CUDA. "
            "Install a CUDA build (see pytorch.org), or use --device cpu.",
        )
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    try:
        torch.cuda.init()
        torch.cuda.set_device(device)
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise SlotpushError(
            f"torch {torch.__version__} cannot use {device}: {cause} Install a torch that suits the GPU and "
            "its driver, start no more processes than there are GPUs, or use --device cpu."
        ) from error
    return device


def _installed_gpu() -> str | None:
    """The first GPU that the driver lists, unless the user has hidden them all."""
    tool = shutil.which("nvidia-smi")
    if tool is None or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    lines = subprocess.run([tool, "-L"], capture_output=True, text=True, errors="replace").stdout.splitlines()
    return next((line.partition(" (UUID")[0] for line in lines if line.startswith("GPU ")), None)


@dataclass(frozen=True)
class Tuning:
    """None of this changes what is learned, beyond rounding. The defaults suit a CPU."""

    backend: str | None = None  # torch.compile's
    loaders: int = 0  # processes that prepare crops ahead of the step

    @classmethod
    def best(cls, device: torch.device, cpus: int | None = None) -> "Tuning":
        """On a CPU, compiling and loaders would take their time from the training itself."""
        if device.type != "cuda":
            return cls()
        return cls("inductor", max(1, min(MAX_LOADERS, (cpus or allowed_cpus()) - 1)))

    def compile(self, loss: Callable[..., Terms], network: torch.nn.Module) -> Callable[..., Terms]:
        """`loss` takes tensors of a few fixed shapes. On CUDA each shape's kernels replay as a CUDA graph.

        A miscompiled gradient spoils a run with no error, so the first is held against the plain one.
        """
        if self.backend is None:
            return loss
        weights: list[Tensor] = [tensor for tensor in network.parameters() if tensor.requires_grad]
        from torch._dynamo.exc import BackendCompilerFailed, ShortenTraceback

        torch.compiler.assume_constant_result(has_fast_bf16)  # or asking would split the graph
        graphs = weights[0].device.type == "cuda" and self.backend == "inductor"
        if graphs:
            torch.backends.cudnn.benchmark = True
        mode = "reduce-overhead" if graphs else None
        compiled = torch.compile(loss, backend=self.backend, mode=mode, dynamic=False)

        def run(*inputs: Any) -> Terms:
            if graphs:
                torch.compiler.cudagraph_mark_step_begin()
            try:
                return compiled(*inputs)
            except (BackendCompilerFailed, ShortenTraceback) as error:
                cause = " ".join(str(error).split())[:300]
                raise SlotpushError(
                    f"torch.compile failed: {cause} It needs Triton and a C compiler. "
                    "To train without it, set TORCH_COMPILE_DISABLE=1."
                ) from error

        chosen: list[Callable[..., Terms]] = []

        def checked(*inputs: Any) -> Terms:
            if not chosen:
                sound = _agree(*(_gradients(way(*inputs), weights) for way in (loss, run)))
                if not sound:
                    warnings.warn(
                        "torch.compile gives wrong gradients here, so it is not used.", stacklevel=2
                    )
                chosen.append(run if sound else loss)
            return chosen[0](*inputs)

        return checked


def _gradients(terms: Terms, weights: list[Tensor]) -> list[Tensor]:
    total = torch.stack(list(terms.values())).sum()
    return [each.clone() for each in torch.autograd.grad(total, weights, materialize_grads=True)]


def _agree(plain: list[Tensor], compiled: list[Tensor]) -> bool:
    """Within bfloat16's rounding, which is all that there is of a gradient that should be zero."""
    noise = 1e-3 * max(each.norm() for each in plain)
    return all((a - b).norm() <= 0.5 * a.norm() + noise for a, b in zip(plain, compiled, strict=True))


def upload(host: Tensor, device: torch.device) -> Tensor:
    """From pinned memory, the copy joins the GPU's queue and the host does not wait."""
    return (host.pin_memory() if device.type == "cuda" else host).to(device, non_blocking=True)


def normal_source(rng: np.random.Generator, device: torch.device) -> Callable[..., Tensor]:
    """A function from a shape to standard normal noise, which is made on the device and fixed by `rng`."""
    generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
    return lambda *shape: torch.randn(shape, generator=generator, device=device)
