"""Batches from a pool of clips, of which each step replaces a fixed share."""

import math

import numpy as np
import torch

from unrain.train.clips import SAMPLES, ClipSource, Sample
from unrain.train.crops import Batch

_POOL = 256  # clips
_REUSE = 10  # times that a sample is learned from, on average


class ClipBatches:
    def __init__(self, source: ClipSource, size: int, device: torch.device) -> None:
        self._source, self._size, self._device = source, size, device
        self._pool: dict[int, Sample] = {}

    def at(self, step: int) -> Batch:
        newest = math.ceil((step + 1) * self._size / (SAMPLES * _REUSE)) + min(step, _POOL // 4)
        numbers = range(max(newest - _POOL, 0), newest)
        self._pool = {n: self._pool[n] for n in numbers if n in self._pool}
        rng = np.random.default_rng([self._source.seed, step, 1])
        chosen = []
        for number in rng.choice(numbers, self._size).tolist():
            if number not in self._pool:
                self._pool[number] = self._source[number]
            sample = rng.integers(SAMPLES)
            chosen.append([each[sample] for each in self._pool[number]])
        planes, errors = (
            torch.from_numpy(np.stack(each)).to(self._device) for each in zip(*chosen, strict=True)
        )
        return Batch(planes.float(), errors.float(), torch.ones(self._size, 2, device=self._device))

    def close(self) -> None:
        self._pool.clear()
