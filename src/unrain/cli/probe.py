"""`unrain probe`: fit the network that `auto` trusts most on whether there is rain."""

from pathlib import Path
from typing import Annotated

import typer

from unrain.cli.extras import needs_extra
from unrain.cli.progress import progress_bar
from unrain.errors import UsageError

_SIDE, _WINDOW_SIDE = 720, 540


def probe(
    backbone: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, help="facebook/dinov2-small's safetensors."),
    ],
    data: Annotated[
        list[str],
        typer.Option(metavar="SET", help="drops=PAIRS, streaks=PAIRS or layers=DIR. Repeatable."),
    ],
    clean: Annotated[list[str], typer.Option(metavar="DIR", help="Dry photos. Repeatable.")],
    val: Annotated[
        list[str], typer.Option(metavar="DIR", help="Other dry photos, to set the thresholds on.")
    ],
    real: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL=DIR",
            help="Photos with no twin: drops, detailed, streaks, stays or dry. Repeatable.",
        ),
    ] = None,
    out: Annotated[Path, typer.Option("--out", "-o", help="The ONNX file.")] = Path("probe.onnx"),
    rendered: Annotated[int, typer.Option(min=0, help="Pictures to render rain on.")] = 1000,
    false_alarms: Annotated[
        float, typer.Option(min=0, max=1, help="The share of dry photos that may pass for wet.")
    ] = 0.005,
) -> None:
    """Fit auto's probe on a frozen DINOv2-small.

    Example: unrain probe dinov2.safetensors --data drops=qian --data layers=rain
    --real stays=dew --clean photos --val more_photos
    """
    with needs_extra("train"):
        from unrain.train.probe_run import (
            LABELS,
            ProbeData,
            fresh_probe,
            read_features,
            write_probe,
        )
    from unrain.data.examples import LAYERS, labelled, read_pairs, split_off
    from unrain.data.lifting import read_layers
    from unrain.data.photos import PhotoFiles

    if out.exists():
        raise UsageError(f"{out}: exists; choose another name")
    if not all(labelled(entry)[0] for entry in data):
        raise UsageError("say which rain each set has, as in --data drops=PAIRS")
    labelled_folders = [entry.partition("=")[::2] for entry in real or []]
    if not all(label in LABELS and folder for label, folder in labelled_folders):
        raise UsageError(f"--real takes LABEL=DIR, with one of the labels {', '.join(LABELS)}")
    network, dry = fresh_probe(backbone), PhotoFiles.below(val, _SIDE)
    pairs, layers = split_off(LAYERS, data)
    if not (rain := read_layers(layers, _WINDOW_SIDE)).windows:
        raise UsageError("the probe needs wet windows from `unrain lift`: give --data layers=DIR")
    pictures = ProbeData(
        pairs=read_pairs(pairs, (), _SIDE),
        layers=rain,
        photos=PhotoFiles.below(clean, _WINDOW_SIDE),
        real=[(label, PhotoFiles.below([folder], _SIDE)) for label, folder in labelled_folders],
        rendered=rendered,
    )
    with progress_bar() as bar:
        task = bar.add_task("Pictures", total=None)
        seen = read_features(network, pictures, lambda: bar.advance(task))
    write_probe(network, seen, dry, out, false_alarms)
    print(out)
