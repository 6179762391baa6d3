"""The Gradio page and its server."""

import os
import signal
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from ..errors import AudioError, BbcryError
from ..names import SHIPPED_MODELS
from ..reporting.rendering import render
from ..reporting.tables import markdown_text
from ..reporting.wording import DISCLAIMER
from ..runtime.classifier import Classifier, load
from ..scanning.formats import write_outputs
from ..scanning.night import scan
from .answers import MAX_CLIP_S, answer_clip, framed_diary, problem
from .live import live_route

HERE = Path(__file__).parent
HOSTED_UPLOAD_MB, LOCAL_UPLOAD_MB = 300, 4000
MAX_NIGHT_S = 24 * 3600
SWEEP_EVERY_S, KEEP_S = 30, 270
HOSTED_NOTICE = (
    "Audio that you record or upload here **goes to this Space's server**. "
    "To keep it on your own machine, run `bbcry demo`."
)
LOCAL_NOTICE = "Audio goes only to the computer that runs this page."
LIVE_CARD = (
    '<div id="live" class="card" data-state="off"><h2 class="state" role="alert">Not listening</h2>'
    '<p class="detail"></p><div class="bar"><i class="level"></i></div><ul class="news"></ul></div>'
)


def build_page(classifiers: Mapping[str, Classifier], notice: str, upload_mb: int) -> gr.Blocks:
    def classify(path: str | None, model: str) -> tuple[str, dict[str, Any] | None]:
        """Says whether a baby is crying in a recording, with the fields of `bbcry classify --json`."""
        return answer_clip(classifiers[model], path) if path else ("", None)

    def diary(path: str | None, model: str) -> tuple[str, Any]:
        """Finds the crying in a long recording, and returns its diary and label files."""
        if not path:
            return "", gr.File(visible=False)
        try:
            night = scan(classifiers[model], path, max_duration_s=MAX_NIGHT_S)
        except AudioError as error:
            return problem(Path(path).name, error), gr.File(visible=False)
        night.title = Path(path).name
        # In Gradio's own folder, where they are served from as they are, and swept with the uploads.
        files = write_outputs([night], Path(tempfile.mkdtemp(dir=downloads.GRADIO_CACHE)))
        return framed_diary(night), gr.File([str(file) for file in files], visible=True)

    limit = f"Up to {upload_mb} MB. Uploads are deleted within {(SWEEP_EVERY_S + KEEP_S) // 60} minutes."
    with gr.Blocks(title="Bbcry", analytics_enabled=False, delete_cache=(SWEEP_EVERY_S, KEEP_S)) as page:
        gr.Markdown(f"# Bbcry\nIs a baby crying? {notice}")
        with gr.Tab("Clip"):
            answer = gr.HTML(elem_id="answer", padding=False)
            microphone = gr.Audio(
                sources=["microphone"], type="filepath", label="Record", editable=False, elem_id="record"
            )
            upload = gr.File(label=f"Or upload up to {MAX_CLIP_S // 60} minutes", height=130, elem_id="upload")
            gr.Markdown(limit, elem_classes="soft")
            fields = gr.JSON(visible=False)
        with gr.Tab("Live"):
            gr.HTML(LIVE_CARD, padding=False)
            live_button = gr.Button("Start listening", variant="primary", elem_id="live-button")
            gr.Markdown("Keep this page open and in front. Live audio is never stored.", elem_classes="soft")
        with gr.Tab("Night"):
            night_upload = gr.File(
                label=f"Upload up to {MAX_NIGHT_S // 3600} hours", height=130, elem_id="night-upload"
            )
            gr.Markdown(limit, elem_classes="soft")
            night_answer = gr.HTML(elem_id="night", padding=False)
            downloads = gr.File(
                label="Downloads", file_count="multiple", interactive=False, visible=False, elem_id="downloads"
            )
        with gr.Tab("About"):
            models = {markdown_text(name): classifier.checkpoint.evidence for name, classifier in classifiers.items()}
            gr.Markdown(render("about.md", models=models, disclaimer=DISCLAIMER))
        model = gr.Radio(list(classifiers), value=next(iter(classifiers)), label="Model")
        gr.Markdown(DISCLAIMER, elem_classes="soft")

        quick: dict[str, Any] = {"outputs": [answer, fields], "concurrency_limit": 4, "show_progress": "hidden"}
        upload.upload(classify, [upload, model], api_name="classify", **quick)
        microphone.stop_recording(classify, [microphone, model], api_visibility="private", **quick)
        gr.on([upload.clear, microphone.clear, microphone.start_recording], None, outputs=answer, js="() => ''")
        microphone.start_recording(None, outputs=upload, js="() => null")
        model.input(
            lambda file, recorded, name: classify(file or recorded, name),
            [upload, microphone, model],
            api_visibility="private",
            **quick,
        )
        night_upload.change(
            diary, [night_upload, model], [night_answer, downloads], api_name="diary", concurrency_limit=2
        )
        live_button.click(None, model, js="(model) => { window.bbcryLive(model); }")
    return page


def serve(model: str | None = None, host: str | None = None, port: int | None = None, hosted: bool = False) -> None:
    """Serves until interrupted. `host` and `port` default to Gradio's variables, and then to 127.0.0.1:7860."""
    classifiers: dict[str, Classifier] = {}
    for name in dict.fromkeys(filter(None, (model, *SHIPPED_MODELS))):
        classifiers[name if name in SHIPPED_MODELS else f"{Path(name).absolute().name} (own)"] = load(name, threads=1)
    upload_mb = HOSTED_UPLOAD_MB if hosted else LOCAL_UPLOAD_MB
    with tempfile.TemporaryDirectory(
        prefix="bbcry-"
    ) as uploads:  # only this user can read it, and it goes with the server
        os.environ |= {"GRADIO_TEMP_DIR": uploads, "GRADIO_ANALYTICS_ENABLED": "False"}
        page = build_page(classifiers, HOSTED_NOTICE if hosted else LOCAL_NOTICE, upload_mb)
        try:
            _, address, _ = page.launch(
                server_name=host,
                server_port=port,
                share=False,
                quiet=True,
                prevent_thread_lock=True,
                ssr_mode=False,
                run_history=False,
                enable_monitoring=False,
                footer_links=[],
                max_file_size=f"{upload_mb}mb",
                app_kwargs={"routes": [live_route(classifiers)]},
                theme=gr.themes.Base(primary_hue="slate", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
                css_paths=HERE / "page.css",
                head=f"<script>{(HERE / 'live.js').read_text()}</script>",
            )
        except OSError as error:
            raise BbcryError(
                f"the page can't be served on {host or '127.0.0.1'}:{port or 7860}; try another --port"
            ) from error
        print(f"Bbcry is at {address} (Ctrl-C stops it)", flush=True)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the uploads go in that case too
        page.block_thread()
