"""`unrain models`: the shipped models, their scores and cost."""

import json as json_module
from typing import Annotated

import typer


def models(json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List the shipped models, with their scores and cost.

    Example: unrain models --json
    """
    from dataclasses import asdict

    from rich.console import Console
    from rich.table import Table

    from unrain.model_info import SENSORS, locate, shipped_names
    from unrain.restore.network import OnnxNetwork

    infos = {
        name: OnnxNetwork(locate(name, ".onnx"), threads=1).info
        for name in (*SENSORS, *shipped_names())
    }
    if json:
        # A chip's ranges are thousands of numbers, so only say whether they are there.
        shown = {name: asdict(info) | {"ranges": bool(info.ranges)} for name, info in infos.items()}
        print(json_module.dumps(shown, indent=2))
        return
    table = Table(
        "Model",
        "Removes",
        "Parameters",
        "GMAC",
        "PSNR (dB)",
        caption="GMAC at 720×480; PSNR in studio-range luma. auto asks its detector "
        "and probe, then runs the two networks for each kind of rain that they find.",
    )
    rows = {"auto (default)": [infos.pop(name) for name in SENSORS]}
    for name, parts in (rows | {name: [info] for name, info in infos.items()}).items():
        more = "+" if name in rows else ""
        table.add_row(
            name,
            "what it finds" if more else ", ".join(parts[0].kinds),
            f"{more}{sum(part.parameters or 0 for part in parts) / 1e6:.2f} M",
            f"{more}{sum(part.gmac or 0 for part in parts):.1f}",
            ", ".join(f"{psnr:.2f} on {test_set}" for test_set, psnr in parts[0].scores.items()),
        )
    Console().print(table)
