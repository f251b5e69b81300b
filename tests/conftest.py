"""Which rooms an install can test, and the fixtures that rooms share."""

import os
import shutil
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

from unrain.cli import main

# In the other rooms, a test that needs an extra calls pytest.importorskip.
_NEEDS = {
    "chip": ["torch", "matplotlib"],
    "export": ["torch", "onnxscript"],
    "nets": ["torch", "onnxscript"],
    "train": ["torch", "onnxscript"],
    "web": ["starlette", "playwright"],
}
collect_ignore = [room for room, needs in _NEEDS.items() if not all(map(find_spec, needs))]


def pytest_terminal_summary(terminalreporter):
    if collect_ignore:
        terminalreporter.line(f"Left out for lack of an extra: {', '.join(collect_ignore)}")


@pytest.fixture(scope="session")
def program():
    """The path of a program such as ffmpeg. Without it a test is skipped or, in CI, fails."""

    def find(name):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        return shutil.which(name) or give_up(f"needs {name}")

    return find


class DimmingModel:
    """Stands in for a network: it halves the top half of what it sees, and calls black dry."""

    detects = True

    def __init__(self, name="auto"):
        self.name = self.fingerprint = name
        self.seen = []

    def restore(self, rgb, *, strength=1.0, mask=False, keep=(), only=()):
        self.seen.append(rgb.copy())
        top = slice(0, (len(rgb) + 1) // 2)
        pixels = rgb.copy()
        pixels[top] -= (strength * (rgb[top] // 2)).astype(rgb.dtype)
        where = (pixels != rgb).any(axis=-1).astype(np.uint8) * 255
        found = ("drops",) if rgb.any() else ()
        return SimpleNamespace(pixels=pixels, found=found, mask=where if mask else None, chances={})


@pytest.fixture(scope="session")
def dimming_model():
    """The class, so that each example of a property test can make its own."""
    return DimmingModel


@pytest.fixture
def cli(monkeypatch, capfd, tmp_path):
    """Run `unrain` in this process, in an empty folder, capturing C libraries' output too."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["unrain", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


@pytest.fixture
def remove(cli, monkeypatch):
    """Run `unrain remove` with the stand-in network."""
    monkeypatch.setattr("unrain.batch.job.load", lambda name, **_: DimmingModel(name))
    return lambda *arguments: cli("remove", *arguments)


@pytest.fixture(scope="session")
def photos():
    """Small, different scenes, from the public-domain and CC0 photos that scikit-image ships."""
    from skimage import data

    wholes = (data.astronaut(), data.coffee(), data.chelsea(), data.rocket())
    return [np.ascontiguousarray(photo[::2, ::2]) for photo in wholes]


@pytest.fixture(autouse=True)
def ordinary_priority():
    """As root, making an AV1 sample leaves the test in real time, which then starves a browser."""
    yield
    if hasattr(os, "sched_getscheduler") and os.sched_getscheduler(0) == os.SCHED_FIFO:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
