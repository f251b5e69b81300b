"""The errors that are shown to users as one line, without a traceback."""


class UnrainError(Exception):
    """An input or a run failed. The message names the file and the cause. Exit status 1."""


class UsageError(UnrainError, ValueError):
    """The call itself is wrong, so no work was started. Exit status 2."""
