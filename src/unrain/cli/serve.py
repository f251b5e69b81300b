"""`unrain serve`: a page to try it on."""

from typing import Annotated

import typer

from unrain.cli.extras import needs_extra


def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1. 0 takes any free one.")
    ] = 7860,
) -> None:
    """Serve a page, to this computer only, that removes rain from a photo or a clip.

    Ctrl-C stops it, and deletes the uploads and results.

    Example: unrain serve --port 8000
    """
    from unrain.web.isolation import listen, private_folder

    with listen(port) as listener, private_folder() as folder:
        with needs_extra("web"):
            from unrain.web.server import serve_page

        serve_page(listener, folder)
