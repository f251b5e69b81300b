"""The one training loop."""

import math
import signal
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from unrain.data.tiles import TileSource
from unrain.errors import UnrainError, UsageError
from unrain.model_info import ModelInfo
from unrain.nets.architectures import architecture_of, build
from unrain.nets.base import Net
from unrain.nets.checkpoint import load_checkpoint, save_checkpoint
from unrain.nets.growth import grown
from unrain.train.batch_size import check_batch
from unrain.train.batches import Batches
from unrain.train.budget import Stopwatch
from unrain.train.clip_batches import ClipBatches
from unrain.train.clips import ClipSource
from unrain.train.crops import Cutter
from unrain.train.data import TrainingData
from unrain.train.folder import BEST, RunFolder, RunState
from unrain.train.learner import Learner
from unrain.train.machine import Machine
from unrain.train.objectives.base import Validation
from unrain.train.recipes.recipe import Recipe
from unrain.train.recipes.stored import settings_of
from unrain.train.teacher import Teacher
from unrain.video.stills import SMALLEST_CELL

_LOG_STEPS = 25
_SAVE_MINUTES = 1.0
_MOST_VALIDATIONS = 10
_VALIDATIONS_A_MINUTE = 2


class Run:
    """A run in the folder `out`, resumed if the folder already holds it."""

    def __init__(
        self,
        recipe: Recipe,
        data: TrainingData,
        out: Path,
        machine: Machine,
        *,
        seed: int = 0,
        name: str | None = None,
    ) -> None:
        self._recipe, self._data, self._machine, self._seed = recipe, data, machine, seed
        with _seeded(seed):
            network, earlier_runs = _first_network(recipe, out / BEST)
        multiple = network.multiple * (SMALLEST_CELL if recipe.on_clips else 1)
        if recipe.crop % multiple:
            raise UsageError(f"the crop must be a multiple of {multiple}")
        self._info = ModelInfo(
            architecture=architecture_of(network.config),
            config=asdict(network.config),
            kinds=recipe.kinds,
            multiple=network.multiple,
            working_side=recipe.working_side,
            smallest_side=recipe.smallest_side,
            runs=earlier_runs,
        )
        self._settings = settings_of(replace(recipe, network=network.config))
        self._settings |= {"recipe": name, "data": data.description, "seed": seed}
        self.folder = RunFolder(out, self._settings)
        stored = self.folder.read_state()
        with _seeded(seed + 1):
            self.learner = Learner(network, recipe, machine)
        # A resumed run has its own copy, whatever has become of the teacher's file since.
        teacher = self.folder.teacher if stored and recipe.teacher else recipe.teacher
        self._teacher = Teacher(teacher, recipe.kinds, machine) if teacher else None
        self.state = RunState()
        if stored:
            tensors, self.state = stored
            self.learner.restore(tensors)
        self._terms: dict[str, list[Tensor]] = defaultdict(list)
        machine.total(0)  # every process has read the folder before the leader writes to it

    @property
    def progress(self) -> float:
        crops = self._recipe.batch * self._machine.processes
        pictures = len(self._data.pairs) or len(self._data.photos)
        used = self.state.spent.share_of(self._recipe.budget, pictures / crops)
        return used / self._recipe.share

    def train(self, report: Callable[[float], None] = lambda progress: None) -> RunState:
        """Use up the budget. Ctrl-C or SIGTERM saves the run and raises KeyboardInterrupt."""
        spent, machine, recipe = self.state.spent, self._machine, self._recipe
        check_batch(self.learner.network, self.learner.objective, recipe.batch, recipe.crop)
        with _deferred_interrupt() as interrupted, closing(self._batches()) as batches:
            if machine.leads:
                self.folder.forget_after(spent.steps)
            if spent.steps == 0:
                self._save(validate=True)
            saved_at, stopwatch, checks = spent.minutes, Stopwatch(), _validations(self._recipe)
            while (progress := self.progress) < 1:
                batch = batches.at(spent.steps)
                if self._teacher:
                    batch = self._teacher.taught(batch, self._recipe.taught)
                terms = self.learner.step(batch, spent.steps, progress)
                for name, term in terms.items():
                    self._terms[name].append(term)
                minutes, core_minutes, stop = machine.total(*stopwatch.lap(), interrupted.is_set())
                spent.steps += 1
                spent.minutes += minutes / machine.processes
                spent.core_minutes += core_minutes
                validate = int(self.progress * checks) > int(progress * checks)
                if validate or stop or spent.minutes - saved_at >= _SAVE_MINUTES:
                    self._save(validate=validate, progress=progress)
                    saved_at = spent.minutes
                elif spent.steps % _LOG_STEPS == 0:
                    self._log_losses()
                report(min(self.progress, 1))
                if stop:
                    raise KeyboardInterrupt
        return self.state

    def _batches(self) -> Batches | ClipBatches:
        recipe, machine, data = self._recipe, self._machine, self._data
        seed = self._seed * 4096 + machine.rank
        if recipe.on_clips:
            clips = ClipSource(
                pairs=data.pairs,
                photos=data.photos,
                layers=data.layers,
                footage=data.footage,
                mix=recipe.mix,
                side=recipe.crop,
                seed=seed,
            )
            return ClipBatches(clips, recipe.batch, machine.device)
        source = TileSource(
            pairs=data.pairs,
            photos=data.photos,
            layers=data.layers,
            kinds=recipe.kinds,
            mix=recipe.mix,
            side=recipe.crop + min(recipe.crop // 3, 64),
            seed=seed,
        )
        cutter = Cutter(
            size=recipe.batch,
            crop=recipe.crop,
            recolour=recipe.recolour,
            varied=recipe.mix.varied,
            blended=recipe.mix.blended,
        )
        step = self.state.spent.steps
        return Batches(source, cutter, machine.device, renderers=machine.renderers, first_step=step)

    def _log_losses(self) -> None:
        means = {name: float(torch.stack(terms).mean()) for name, terms in self._terms.items()}
        self._terms.clear()
        self._require(math.isfinite(sum(means.values())), "the loss")
        if means:
            self._log(means)

    def _require(self, finite: bool, what: str) -> None:
        if self._machine.total(not finite)[0]:
            raise UnrainError(
                f"{self.folder.path}: {what} stopped being finite by step "
                f"{self.state.spent.steps}; the last good checkpoint is intact"
            )

    def _log(self, values: dict[str, float]) -> None:
        if self._machine.leads:
            spent = self.state.spent
            self.folder.log({"step": spent.steps, "minutes": round(spent.minutes, 3), **values})

    def _save(self, *, validate: bool, progress: float = 0.0) -> None:
        self._log_losses()
        self._require(self.learner.is_finite(), "a weight")
        if not self._machine.leads:
            return
        result = self._validate() if validate else None
        # The state goes first: best weights with no state beside them block the folder.
        if self.state.spent.steps == 0:
            if self._teacher:
                self._teacher.save(self.folder.teacher)
            self.folder.write_state(self.learner.tensors(), RunState())
        if result:
            run = self._settings | asdict(self.state.spent)
            run |= {"device": self._machine.device.type, "validation": result.score}
            thresholds = dict(self.learner.objective.thresholds)
            info = replace(self._info, runs=[*self._info.runs, run], thresholds=thresholds)
            save_checkpoint(self.folder.last, self.learner.averaged, info)
            if self._is_best(result.score, progress):
                save_checkpoint(self.folder.best, self.learner.averaged, info)
        self.folder.write_state(self.learner.tensors(), self.state)

    def _validate(self) -> Validation:
        with torch.no_grad(), self._machine.any_sizes():
            result = self.learner.objective.validate(self.learner.averaged, self._data.validation)
        self._log({"validation": result.score, **result.parts})
        self.folder.write_samples(self.state.spent.steps, result.samples)
        return result

    def _is_best(self, score: float, progress: float) -> bool:
        state, best = self.state, self.state.best_score
        if state.spent.steps == 0:
            state.first_score = score
        elif state.best_is_final and best is not None and score <= best:
            return False
        state.best_score = score
        state.best_is_final = progress >= self.learner.objective.final_from
        return True


def _first_network(recipe: Recipe, best: Path) -> tuple[Net, list[dict[str, Any]]]:
    """The network to train, and the runs that it has behind it."""
    if not recipe.start:
        return build(recipe.network), []
    if best.exists():  # resumed, and what it began with may be gone or replaced
        network, info = load_checkpoint(best)
        return network, info.runs[:-1]
    network, info = load_checkpoint(recipe.start)
    if type(network.config) is not type(recipe.network):
        wanted = architecture_of(recipe.network)
        raise UsageError(f"{recipe.start}: not a {wanted!r} network, which this recipe trains")
    if recipe.grow:
        network = grown(network, recipe.network)
    return network, info.runs


def _validations(recipe: Recipe) -> int:
    """They count in the budget, so a short time gets fewer."""
    if recipe.budget.unit in ("steps", "epochs"):
        return _MOST_VALIDATIONS
    minutes = recipe.budget.amount * recipe.share
    return min(math.ceil(_VALIDATIONS_A_MINUTE * minutes), _MOST_VALIDATIONS)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Weights are drawn on the CPU, from a generator that the caller gets back as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that a run stops between two steps."""
    interrupted = threading.Event()
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    previous = {number: signal.signal(number, lambda *_: interrupted.set()) for number in numbers}
    try:
        yield interrupted
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
