"""Write a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(destination: Path) -> Iterator[Path]:
    """Yield a hidden path beside `destination`, with its suffix, and move it there on success."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_name(f".unrain-{secrets.token_hex(6)}{destination.suffix}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)
