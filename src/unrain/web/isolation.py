"""Keep the page to this computer and to one folder. Both come before Gradio is imported."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from unrain.errors import UnrainError

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UnrainError(f"port {port}: {cause}; choose another with --port") from error


@contextmanager
def private_folder() -> Iterator[Path]:
    """Yield the only folder that Gradio may write to or serve from, and delete it afterwards."""
    with tempfile.TemporaryDirectory(prefix="unrain-") as name:
        folder = Path(name).resolve()
        # Settings left for another Gradio app could share more folders, or start a Node server.
        for variable in [variable for variable in os.environ if variable.startswith("GRADIO_")]:
            del os.environ[variable]
        os.environ.update(
            GRADIO_TEMP_DIR=str(folder),
            GRADIO_EXAMPLES_CACHE=str(folder),
            GRADIO_ANALYTICS_ENABLED="False",
            OTEL_SDK_DISABLED="true",  # FastAPI would report to a collector named in OTEL_*
        )
        yield folder
