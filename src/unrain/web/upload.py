"""The box that takes the user's file, and its limit."""

import gradio as gr

MAX_BYTES = 2 * 2**30

# Gradio refuses a larger file in the browser, with a pop-up that takes the file's name for HTML.
PLAIN_REFUSED_NAMES = """<script>{
  const realName = Object.getOwnPropertyDescriptor(File.prototype, "name").get;
  Object.defineProperty(File.prototype, "name", {
    get() {
      const name = realName.call(this);
      return this.size > MAX_BYTES ? name.replace(/[<>]/g, "") : name;
    },
  });
}</script>""".replace("MAX_BYTES", str(MAX_BYTES))


def upload_box() -> gr.File:
    """Not an Image or a Video, which would re-encode the file and drop its metadata."""
    return gr.File(label=f"A photo or a clip, up to {MAX_BYTES // 2**30} GB", height=140)
