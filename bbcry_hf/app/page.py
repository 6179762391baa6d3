"""The Gradio app: the page itself, and an API for `gradio_client`.

The page is one component, whose scripts in `static/` keep its whole state. With an event for each control, a slow
answer would overwrite a newer one, and a lost connection would reload the page in the middle of listening.
"""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import gradio as gr

from ..errors import AudioError
from ..reporting import wording
from ..reporting.rendering import render
from ..runtime.classifier import Classifier
from ..scanning.night import scan
from .answers import MAX_CLIP_S, answer_clip, problem
from .examples import Examples
from .night_view import MAX_NIGHT_S, night_view

SWEEP_EVERY_S, KEEP_S = 30, 270  # for uploads through the API
START = "import(`${window.gradio_config.root}/page/static/main.js`).then((page) => page.start());"
DESCRIPTIONS = {
    "bbcry-edge": "Quick, and the better at hearing a cry. Use this one.",
    "bbcry-v4": "The research paper's design. Slower, and it misses more cries in noise.",
}


def build_page(classifiers: Mapping[str, Classifier], examples: Examples, hosted: bool, upload_mb: int) -> gr.Blocks:
    html = render(
        "app.html",
        models={name: DESCRIPTIONS.get(name, "Your own model.") for name in classifiers},
        evidence={name: classifier.checkpoint.evidence for name, classifier in classifiers.items()},
        examples=examples,
        hosted=hosted,
        upload_mb=upload_mb,
        clip_s=MAX_CLIP_S,
        night_hours=MAX_NIGHT_S // 3600,
        disclaimer=wording.DISCLAIMER,
    )
    with gr.Blocks(title="Bbcry", analytics_enabled=False, delete_cache=(SWEEP_EVERY_S, KEEP_S)) as page:
        gr.HTML(html, js_on_load=START, apply_default_css=False, elem_id="bbcry")
        add_api(classifiers)
    return page


def add_api(classifiers: Mapping[str, Classifier]) -> None:
    def classify(path: str, model: str) -> tuple[str, dict[str, Any]]:
        """Says whether a baby is crying in a recording, with the fields of `bbcry classify --json`."""
        name = Path(path).name
        try:
            answer = answer_clip(classifiers[model], model, path, name)
        except AudioError as error:
            return problem(name, error), {"name": name, "error": str(error)}
        fields = asdict(answer.verdict) | wording.notice_field(answer.verdict.reason)
        fields["name"] = fields.pop("path")  # gradio_client would try to download anything that has a path
        return answer.html, fields

    def diary(path: str, model: str) -> tuple[str, dict[str, str]]:
        """Finds the crying in a long recording, and returns its diary and the text of its label files."""
        try:
            night = scan(classifiers[model], path, max_duration_s=MAX_NIGHT_S)
        except AudioError as error:
            return problem(Path(path).name, error), {}
        night.title = Path(path).name
        view = night_view(night, model)
        return view["html"], view["files"]

    inputs = [gr.File(visible=False), gr.Radio(list(classifiers), value=next(iter(classifiers)), visible=False)]
    outputs = [gr.HTML(visible=False), gr.JSON(visible=False)]
    for function in (classify, diary):
        gr.Button(visible=False).click(function, inputs, outputs, api_name=function.__name__, concurrency_limit=2)
