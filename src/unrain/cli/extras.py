"""Tell the user how to install what a command lacks."""

from collections.abc import Iterator
from contextlib import contextmanager

from unrain.errors import UnrainError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap a command's imports: `with needs_extra("train"): import torch`."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name is None or error.name.partition(".")[0] == "unrain":
            raise
        raise UnrainError(
            f"this needs the '{extra}' extra ({error.name} is not installed): "
            f'run  pip install ".[{extra}]"  in a clone of unrain'
        ) from error
