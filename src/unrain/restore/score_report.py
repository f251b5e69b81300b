"""A set's scores as a table, JSON or CSV. Each names its protocol and what was scored."""

import csv
import io
import json

from rich import box
from rich.table import Column, Table
from rich.text import Text

from unrain.metrics.protocols import DESCRIPTIONS
from unrain.restore.score import Scores, SetScores

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@")


def as_json(scores: SetScores, scored: str) -> str:
    document = {
        "protocol": scores.protocol,
        "scored": scored,
        "mean": scores.mean.as_dict(),
        "images": [{"name": name, **row.as_dict()} for name, row in scores.images.items()],
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def as_csv(scores: SetScores, scored: str) -> str:
    """A row for each image, then one for the mean."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["name", *scores.mean.as_dict(), "protocol", "scored"])
    for name, row in [*scores.images.items(), ("mean", scores.mean)]:
        writer.writerow([_cell(name), *row.as_dict().values(), scores.protocol, _cell(scored)])
    return text.getvalue()


def as_table(scores: SetScores, scored: str) -> Table:
    headings = ("PSNR (dB)", "SSIM", "VIF", "UQI", "hash distance")
    table = Table(
        Column("image", overflow="fold"),
        *(Column(heading, justify="right", no_wrap=True) for heading in headings),
        title=Text(_printable(scored)),
        caption=f"protocol {scores.protocol}\n{DESCRIPTIONS[scores.protocol]}",
        box=box.HORIZONTALS,
    )
    for name, row in scores.images.items():
        table.add_row(Text(_printable(name)), *_rounded(row))
    table.add_section()
    table.add_row(f"mean of {len(scores.images)}", *_rounded(scores.mean), style="bold")
    return table


def _rounded(row: Scores) -> list[str]:
    indices = [f"{index:.4f}" for index in (row.ssim, row.vif, row.uqi)]
    return [f"{row.psnr:.3f}", *indices, f"{row.hash_distance:.3g}"]


def _cell(text: str) -> str:
    text = _printable(text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _printable(text: str) -> str:
    """Spell out the control characters and undecodable bytes that a file name can hold."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
