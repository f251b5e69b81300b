"""The errors that are shown to users as one line, without a traceback."""


class UnrainError(Exception):
    """An input or a run failed. The message names the file and the cause. Exit status 1."""


class UsageError(UnrainError, ValueError):
    """The call itself is wrong, so no work was started. Exit status 2."""


def describe(error: BaseException) -> str:
    """Return the error as one line, without the `[Errno N]` that Python puts in an OSError."""
    text = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(text.splitlines())
