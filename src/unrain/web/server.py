"""Serve the page until a signal stops it."""

import re
import signal
import socket
from pathlib import Path

import gradio as gr
import uvicorn
from fastapi import FastAPI, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from unrain.web.isolation import HOST
from unrain.web.jobs import Jobs
from unrain.web.page import build_page
from unrain.web.upload import MAX_BYTES, PLAIN_REFUSED_NAMES

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


class _Server(uvicorn.Server):
    def __init__(self, app: FastAPI, jobs: Jobs) -> None:
        # An open page never hangs up, so do not wait for it, or log that it was cut off.
        super().__init__(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=0))
        self._jobs = jobs

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._jobs.close()  # first, or Uvicorn would wait for the end of a clip
        await super().shutdown(sockets)


def _without_fetching(app: ASGIApp) -> ASGIApp:
    """Gradio has routes that fetch an address for a client. The page needs none of them."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        fetches = re.search(r"/proxy=|/file[=/]https?:", scope.get("path", ""), re.IGNORECASE)
        await (Response(status_code=404) if fetches else app)(scope, receive, send)

    return guarded


def serve_page(listener: socket.socket, folder: Path) -> None:
    # Not Gradio's `launch`, which calls its own address through any proxy that the user has set.
    app = FastAPI(openapi_url=None)
    # A site could otherwise point its own name at this address, and read the results.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    app.add_middleware(_without_fetching)
    jobs = Jobs(folder)
    gr.mount_gradio_app(
        app,
        build_page(jobs),
        "",
        theme=gr.themes.Base(font="system-ui", font_mono="monospace"),
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        max_file_size=MAX_BYTES,
        head=PLAIN_REFUSED_NAMES,
    )
    server = _Server(app, jobs)
    # Uvicorn passes a signal on once it has stopped; the default action would skip tidying up.
    for stop in signal.Signals:
        if stop.name in _STOP_SIGNALS:
            signal.signal(stop, server.handle_exit)
    print(f"unrain is at http://{HOST}:{listener.getsockname()[1]}", flush=True)
    server.run([listener])
