"""Gathers exactly the files of a model that go to the Hub."""

from pathlib import Path

from msgspec import to_builtins

from ..audio.example import synthetic_cry
from ..errors import needs_extra
from ..export.copying import copy_checkpoint
from ..files import write_json, write_text
from ..names import NO_CRY
from ..runtime.checkpoint import CRIES_NAME, EVIDENCE_NAME, HEARD_NAME, Checkpoint
from .card import model_card

# Read back from a hash, a group's name could be a child's.
PRIVATE_EVIDENCE = ("seen_groups", "run")


def stage_model(model: str, repo_id: str, folder: Path, licence: str | None = None) -> None:
    source = Checkpoint.open(model)
    if source.labels[0] == NO_CRY:
        copy_checkpoint(source, folder)
    else:  # or it would name a reason for any sound
        with needs_extra("export"):
            from ..export.exporting import save_with_detector

        save_with_detector(source, folder)
        source = Checkpoint.open(folder)
    (folder / HEARD_NAME).unlink(missing_ok=True)  # it would tell anyone who has a recording that it was used
    if not source.is_shipped:  # and so might the embeddings of someone's own cries
        (folder / CRIES_NAME).unlink(missing_ok=True)
    if source.evidence:
        public = {key: value for key, value in to_builtins(source.evidence).items() if key not in PRIVATE_EVIDENCE}
        write_json(folder / EVIDENCE_NAME, public)
    if source.fastest_export is None:
        with needs_extra("export"):
            from ..export.exporting import export_checkpoint

        export_checkpoint(folder, [synthetic_cry()], ["onnx-fp32"])  # exact, so it needs no real clips
    write_text(folder / "README.md", model_card(Checkpoint.open(folder), repo_id, licence))
