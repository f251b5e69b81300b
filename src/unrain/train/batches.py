"""Batches cut from a pool of tiles that lives on the training device.

On a CPU each step replaces a fixed number of tiles, so a batch depends only on the seed and the
step. On a GPU worker processes make tiles as fast as they can and a step takes whichever are
ready, so that it never waits.
"""

import itertools
import queue
import threading
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from unrain.data.examples import KINDS
from unrain.data.tiles import TileSource

_REUSE = 4  # crops taken from a tile, on average, before it is replaced
_POOL_BATCHES = 32
_DELIVERY = 16  # tiles that a worker hands over at once


@dataclass(frozen=True)
class Batch:
    rainy: Tensor
    """N×3×H×W in [0, 1]."""
    clean: Tensor
    kinds: Tensor
    """N×2: 1 where the picture has drops, and where it has streaks."""


class _Tiles(Dataset):
    def __init__(self, source: TileSource) -> None:
        self.source = source

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        tile = self.source[index]
        pictures = np.stack([tile.rainy, tile.clean]).transpose(0, 3, 1, 2)
        kinds = [float(kind in tile.kinds) for kind in KINDS]
        return torch.from_numpy(np.ascontiguousarray(pictures)), torch.tensor(kinds)


class Batches:
    def __init__(
        self,
        source: TileSource,
        *,
        size: int,
        crop: int,
        recolour: float,
        device: torch.device,
        workers: int = 0,
    ) -> None:
        self._tiles, self._size, self._crop, self._recolour = _Tiles(source), size, crop, recolour
        self._slots = size * _POOL_BATCHES
        shape = (self._slots, 2, 3, source.side, source.side)
        self._pictures = torch.empty(shape, dtype=torch.uint8, device=device)
        self._kinds = torch.empty(self._slots, len(KINDS), device=device)
        self._made = 0  # number of the next tile
        self._workers = workers
        self._ready: queue.Queue[list[Tensor] | Exception] = queue.Queue(maxsize=64)
        self._closed = threading.Event()
        self._feeder: threading.Thread | None = None

    def at(self, step: int) -> Batch:
        due = self._slots + step * -(-self._size // _REUSE)
        if self._feeder:
            self._take_ready()
        else:
            self._made = max(self._made, due - self._slots)
            while self._made < due:
                self._store(*self._tiles[self._made])
            if self._workers:
                self._feeder = threading.Thread(target=self._feed, daemon=True)
                self._feeder.start()
        return self._cut(np.random.default_rng([self._tiles.source.seed, step, 1]))

    def close(self) -> None:
        self._closed.set()
        while self._feeder and self._feeder.is_alive():
            self._take_ready()  # makes room, in case the feeder is waiting for some
            self._feeder.join(0.05)

    def _store(self, pictures: Tensor, kinds: Tensor) -> None:
        slot = self._made % self._slots
        self._pictures[slot].copy_(pictures, non_blocking=True)
        self._kinds[slot].copy_(kinds, non_blocking=True)
        self._made += 1

    def _feed(self) -> None:
        loader = DataLoader(
            self._tiles,
            batch_size=_DELIVERY,
            sampler=itertools.count(self._made),
            num_workers=self._workers,
            pin_memory=self._pictures.is_cuda,
            multiprocessing_context="spawn",  # OpenCV's threads do not survive a fork
        )
        try:
            for delivery in loader:
                self._ready.put(delivery)
                if self._closed.is_set():
                    return
        except Exception as error:  # or the run would go on with the same tiles for ever
            self._ready.put(error)

    def _take_ready(self) -> None:
        for _ in range(min(self._ready.qsize(), -(-self._size // _DELIVERY))):
            delivery = self._ready.get()
            if not isinstance(delivery, Exception):
                for pictures, kinds in zip(*delivery, strict=True):
                    self._store(pictures, kinds)
            elif not self._closed.is_set():
                raise delivery

    def _cut(self, rng: np.random.Generator) -> Batch:
        slots = rng.choice(self._slots, self._size, replace=False).tolist()
        room = self._pictures.shape[-1] - self._crop + 1
        crops = []
        for slot, (top, left) in zip(slots, rng.integers(room, size=(self._size, 2)), strict=True):
            crop = self._pictures[slot, ..., top : top + self._crop, left : left + self._crop]
            # Never upside down: a drop shows the sky in its lower half.
            crops.append(crop.flip(-1) if rng.random() < 0.5 else crop)
        # The same change of exposure and white balance on both pictures keeps a pair true.
        exposure = rng.normal(-0.5, 1.5, (self._size, 1, 1, 1, 1))
        balance = rng.normal(0, 0.5, (self._size, 1, 3, 1, 1))
        changed = rng.random((self._size, 1, 1, 1, 1)) < 0.6
        gain = np.exp(self._recolour * changed * (exposure + balance)) / 255
        scale = torch.from_numpy(gain.astype(np.float32)).to(self._kinds.device, non_blocking=True)
        rainy, clean = torch.stack(crops).float().mul_(scale).clamp_(max=1).unbind(1)
        return Batch(rainy, clean, torch.stack([self._kinds[slot] for slot in slots]))
