"""`unrain train`: train, resume or fine-tune."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unrain.cli.extras import needs_extra
from unrain.cli.progress import progress_bar
from unrain.errors import UsageError

if TYPE_CHECKING:
    from unrain.train.budget import Budget
    from unrain.train.data import TrainingData
    from unrain.train.loop import Run
    from unrain.train.machine import Machine
    from unrain.train.staged_run import StagedRun

Data = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PAIRS",
        help="A paired set, drops=PAIRS, streaks=PAIRS, layers=DIR of real rain, or clips=DIR of "
        "dry footage. Repeatable.",
    ),
]
Clean = Annotated[
    list[str] | None, typer.Option(metavar="DIR", help="Dry photos to render rain on. Repeatable.")
]
Val = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PAIRS",
        help="Validation pairs, or dry=DIR for dry photos. Repeatable.",
        show_default="scenes held out",
    ),
]
Minutes = Annotated[float | None, typer.Option(help="Budget in minutes on the clock.")]
CoreMinutes = Annotated[float | None, typer.Option(help="Budget in minutes of processor time.")]
Steps = Annotated[int | None, typer.Option(help="Budget in steps.")]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
Threads = Annotated[int | None, typer.Option(min=1, help="CPU threads.", show_default="all")]


def train(
    recipe: Annotated[
        str,
        typer.Argument(help="A recipe; `list` shows them. `all` trains every restoring network."),
    ],
    data: Data = None,
    clean: Clean = None,
    val: Val = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="The run's folder.", show_default="runs/RECIPE"),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="MODEL", help="Train a shipped model or a checkpoint further."
        ),
    ] = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Also learn this larger model's output.")
    ] = None,
    minutes: Minutes = None,
    core_minutes: CoreMinutes = None,
    steps: Steps = None,
    batch: Annotated[int | None, typer.Option(min=1, help="Crops a step, per process.")] = None,
    crop: Annotated[int | None, typer.Option(min=16, help="Side of a crop, in pixels.")] = None,
    rate: Annotated[float | None, typer.Option(help="Multiply the learning rates by this.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Device = "auto",
    precision: Annotated[str, typer.Option(help="auto, float32, bfloat16 or float16.")] = "auto",
    threads: Threads = None,
    renderers: Annotated[
        int | None,
        typer.Option(min=0, help="Processes that make tiles.", show_default="a GPU's spare cores"),
    ] = None,
    compiles: Annotated[
        bool, typer.Option("--compile", help="Fuse a GPU's kernels; needs Triton and a C compiler.")
    ] = False,
) -> None:
    """Train a network. Repeat the command to resume a run that was stopped.

    Example: unrain train tune-drops --data my_pairs --minutes 10
    """
    with needs_extra("train"):
        from unrain.train import all_networks
        from unrain.train.lanes import in_parallel
        from unrain.train.machine import open_machine
        from unrain.train.recipes.named import RECIPES
        from unrain.train.staged_run import StagedRun

    if recipe == "list":
        for name, listed in RECIPES.items():
            whole = listed.stages()[0].budget
            print(f"{name:16} {listed.summary} ({whole.amount:g} {whole.unit})")
        each = all_networks.MINUTES / len(all_networks.LANES)
        print(f"{'all':16} Every network that removes rain ({each:g} minutes on one GPU)")
        return
    if rate is not None and not 0 < rate < math.inf:
        raise UsageError(f"--rate must be above 0, not {rate:g}")
    budget = chosen_budget(minutes, core_minutes, steps)
    changes = given(start=start, teacher=teacher, budget=budget, batch=batch, crop=crop, rate=rate)
    out = out or Path("runs") / recipe
    sets = data or [], clean or [], val or []
    opening = partial(open_machine, device, precision, threads, renderers, compiles)
    with opening() as machine:
        if recipe != "all":
            staged = StagedRun(recipe, RECIPES.get(recipe), out, changes, seed)
            _train_stages(staged, staged.read_data(*sets), machine)
        elif machine.replays:
            lanes = {
                lane: all_networks.staged_runs(out, changes, seed, lane)
                for lane in all_networks.LANES
            }
            in_parallel(partial(_train_lane, opening, lanes, sets), list(lanes))
        else:
            planned = all_networks.staged_runs(out, changes, seed)
            for staged, pictures in all_networks.with_data(planned, *sets):
                _train_stages(staged, pictures, machine)


def _train_lane(
    opening: Callable[..., AbstractContextManager["Machine"]],
    lanes: Mapping[str, Sequence["StagedRun"]],
    sets: tuple[list[str], list[str], list[str]],
    lane: str,
) -> None:
    from unrain.train.all_networks import with_data

    with opening(lanes=len(lanes)) as machine:
        for staged, pictures in with_data(lanes[lane], *sets):
            _train_stages(
                staged, pictures, machine, bar=False
            )  # three bars would fight for one line


def given(**options: Any) -> Mapping[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _train_stages(
    staged: "StagedRun", pictures: "TrainingData", machine: "Machine", *, bar: bool = True
) -> None:
    if machine.leads:
        print(
            f"Training {staged.name} on {len(pictures.pairs)} pairs and {len(pictures.photos)} dry "
            f"photos, validating on {len(pictures.validation)} pairs; {machine}",
            file=sys.stderr,
        )
    for run in staged.runs(pictures, machine):
        last = run.folder.path == staged.out
        name = staged.name if last else f"{staged.name}, {run.folder.path.name}"
        if run.progress < 1:
            train_with_progress(run, name, shown=machine.leads and bar)
        if machine.leads:
            state, score = run.state, run.learner.objective.score_name
            result = (
                f"Validation {score}: {state.first_score:.2f} before, "
                f"{state.best_score:.2f} after {state.spent.steps} steps "
                f"in {state.spent.minutes:.1f} minutes"
            )
            if last:
                print(f"{result}\nBest weights: {run.folder.best}", flush=True)
            else:
                print(f"{name}. {result}", file=sys.stderr)


def chosen_budget(
    minutes: float | None, core_minutes: float | None, steps: int | None
) -> "Budget | None":
    from unrain.train.budget import Budget, Unit

    amounts: dict[Unit, float | None] = {
        "minutes": minutes,
        "core-minutes": core_minutes,
        "steps": steps,
    }
    given = [Budget(amount, unit) for unit, amount in amounts.items() if amount is not None]
    if len(given) > 1:
        raise UsageError("give only one of --minutes, --core-minutes and --steps")
    return given[0] if given else None


def train_with_progress(run: "Run", name: str, *, shown: bool) -> None:
    if shown and run.state.spent.steps:
        print(f"Resuming {run.folder.path} at step {run.state.spent.steps}", file=sys.stderr)
    with progress_bar(shown=shown, counted=False) as bar:
        task = bar.add_task(name, total=1)

        def report(progress: float) -> None:
            best = f"{name}, step {run.state.spent.steps}, best {run.state.best_score or 0:.2f}"
            bar.update(task, completed=progress, description=best)

        try:
            run.train(report)
        except KeyboardInterrupt:
            if shown:
                print(f"Saved in {run.folder.path}; repeat the command to resume", file=sys.stderr)
            raise
