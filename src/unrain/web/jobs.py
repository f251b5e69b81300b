"""Run the page's jobs one at a time, and give up those that nobody waits for."""

import itertools
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

Owner = tuple[str | None, str]
"""A browser's session, and the tab of the page."""


class Abandoned(Exception):
    """The file or a setting changed, the page was closed, or the server is stopping."""


class Jobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tickets = itertools.count(1)
        self._wanted: dict[Owner, int] = {}
        self._results: dict[Owner, Path] = {}
        self._busy = threading.Lock()
        self._is_closed = False

    def renew(self, owner: Owner) -> int:
        """Abandon the owner's job, and return the ticket for its next."""
        ticket = self._wanted[owner] = next(self._tickets)
        return ticket

    def check(self, owner: Owner, ticket: int) -> None:
        if self._is_closed or self._wanted.get(owner) != ticket:
            raise Abandoned

    @contextmanager
    def turn(self, owner: Owner, ticket: int) -> Iterator[Path]:
        """Wait for other jobs, and yield an empty folder in place of the owner's last."""
        with self._busy:
            self.check(owner, ticket)
            if earlier := self._results.get(owner):
                shutil.rmtree(earlier)
            folder = self._results[owner] = self._folder / secrets.token_hex(16)
            folder.mkdir()
            yield folder
            self.check(owner, ticket)

    def close(self) -> None:
        """Return when no job can write again, so that deleting the folder is final."""
        self._is_closed = True
        with self._busy:
            pass
