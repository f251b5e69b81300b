"""The page: one upload, and a tab for each thing to do with it."""

from importlib.util import find_spec

import gradio as gr

from unrain.web.chip_tab import chip_tab
from unrain.web.jobs import Jobs
from unrain.web.remove_tab import remove_tab
from unrain.web.upload import upload_box
from unrain.web.wiring import connect


def build_page(jobs: Jobs) -> gr.Blocks:
    with gr.Blocks(title="unrain", analytics_enabled=False) as page:
        gr.Markdown("# unrain\nRemove raindrops and rain streaks. Nothing leaves this computer.")
        upload = upload_box()
        with gr.Tab("Remove rain"):
            connect(page, remove_tab(upload), upload, jobs)
        if find_spec("torch") and find_spec("safetensors"):
            with gr.Tab("On a chip"):
                connect(page, chip_tab(upload), upload, jobs)
    return page
