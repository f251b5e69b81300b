"""Where a run computes: the device, its precision, and the other processes under torchrun."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass

import cv2
import torch
import torch.distributed as dist
from torch import Tensor
from torch.backends import cudnn

from unrain.cores import core_count
from unrain.errors import UsageError

_PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_MOST_RENDERERS = 24


@dataclass(frozen=True)
class Machine:
    device: torch.device
    dtype: torch.dtype
    rank: int = 0
    processes: int = 1
    renderers: int = 0
    """Processes that make tiles for this one."""
    compiles: bool = False
    """Whether a step that `replays` is first fused by `torch.compile`."""

    def __str__(self) -> str:
        return f"{self.processes} × {self.device.type}, {str(self.dtype).removeprefix('torch.')}"

    @property
    def leads(self) -> bool:
        """Whether this is the one process that validates and writes files."""
        return self.rank == 0

    @property
    def replays(self) -> bool:
        """Whether a step can be a CUDA graph. In float16, the loss's scale is read by the host."""
        return self.device.type == "cuda" and self.processes == 1 and self.dtype != torch.float16

    def autocast(self) -> AbstractContextManager[object]:
        whole = self.dtype == torch.float32
        return nullcontext() if whole else torch.autocast(self.device.type, self.dtype)

    def any_sizes(self) -> AbstractContextManager[object]:
        """For pictures of many sizes, each of which cuDNN would take a second to tune itself to."""
        return _tuning_kernels(False)

    def average_gradients(self, parameters: Iterable[Tensor]) -> None:
        """One exchange after the backward pass: these networks are too small to gain by more."""
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        if self.processes == 1 or not gradients:
            return
        flat = torch.cat([gradient.flatten() for gradient in gradients]) / self.processes
        dist.all_reduce(flat)
        parts = flat.split([gradient.numel() for gradient in gradients])
        for gradient, part in zip(gradients, parts, strict=True):
            gradient.copy_(part.view(gradient.shape))

    def total(self, *values: float) -> list[float]:
        """Each value summed over the processes, so that all of them decide alike."""
        sums = torch.tensor(values, dtype=torch.float64)
        if self.processes > 1:
            dist.all_reduce(sums)
        return sums.tolist()


@contextmanager
def open_machine(
    device: str = "auto",
    precision: str = "auto",
    threads: int | None = None,
    renderers: int | None = None,
    compiles: bool = False,
    *,
    lanes: int = 1,
) -> Iterator[Machine]:
    """Whatever this sets for the whole process, such as thread counts, is put back on leaving.

    The cores are shared among `lanes`, each of which opens the machine for itself.
    """
    if device not in ("auto", "cpu", "cuda"):
        raise UsageError(f"unknown device {device!r}: use auto, cpu or cuda")
    if precision not in ("auto", *_PRECISIONS):
        raise UsageError(f"unknown precision {precision!r}: use auto, {', '.join(_PRECISIONS)}")
    if device == "cuda" and not torch.cuda.is_available():
        raise UsageError("this torch finds no CUDA device")
    if (threads is not None and threads < 1) or (renderers or 0) < 0:
        raise UsageError("threads must be at least 1, and renderers at least 0")
    processes = int(os.environ.get("WORLD_SIZE", 1))
    cores = max(core_count() // (processes * lanes), 1)
    with ExitStack() as undo:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        undo.callback(cv2.setNumThreads, cv2.getNumThreads())
        torch.set_num_threads(threads or min(torch.get_num_threads(), cores))
        cv2.setNumThreads(1)  # tiles are too small to gain from threads, which would fight torch's
        place, spare = torch.device("cpu"), 0  # there, renderers would take the network's cores
        if device != "cpu" and torch.cuda.is_available():
            place = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            spare = min(max(cores - 1, 1), _MOST_RENDERERS)
            undo.enter_context(torch.cuda.device(place))
            undo.enter_context(_tuning_kernels(True))
        if processes > 1:
            dist.init_process_group("cpu:gloo,cuda:nccl" if place.type == "cuda" else "gloo")
            undo.callback(dist.destroy_process_group)
        dtype = _PRECISIONS.get(precision) or _fastest_dtype(place)
        rank = dist.get_rank() if processes > 1 else 0
        renderers = spare if renderers is None else renderers
        machine = Machine(place, dtype, rank, processes, renderers, compiles)
        if compiles and not machine.replays:
            raise UsageError("--compile needs one CUDA device, in bfloat16 or float32")
        yield machine


@contextmanager
def _tuning_kernels(wanted: bool) -> Iterator[None]:
    before, cudnn.benchmark = cudnn.benchmark, wanted
    try:
        yield
    finally:
        cudnn.benchmark = before


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    # Emulated bfloat16 is slower than float32; native, it is twice as fast.
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
