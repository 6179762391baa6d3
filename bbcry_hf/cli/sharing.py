"""`bbcry export` and `bbcry publish`."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import BbcryError, needs_extra
from .output import Json, ModelArgument, say, say_json, say_table
from .serving import Examples

app = typer.Typer()


@app.command()
def export(
    model: ModelArgument,
    clips: Annotated[
        list[str], typer.Option(metavar="PATH", help="Real recordings, cries among them, to calibrate and check on.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            help="A new folder for the model and its exports.  [default: MODEL, if it is a folder]", show_default=False
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Write ONNX and TorchScript, and check each against torch."""
    from msgspec import to_builtins

    with needs_extra("export"):
        from ..export.exporting import export_model

    folder, exports = export_model(model, clips, out)
    if json:
        for entry in exports:
            say_json(to_builtins(entry) | {"file": str(folder / entry.file)})
        return
    rows = (
        [
            e.format,
            str(folder / e.file),
            f"{e.bytes / 1e6:.2f} MB",
            f"{e.window_ms:.2f} ms",
            f"{e.same_verdict:.1%}",
            f"{e.largest_difference:.4f}",
        ]
        for e in exports
    )
    say_table(["format", "file", "size", "one window", "same verdict", "largest difference"], rows)
    say(f"Checked against torch on {exports[0].clips} clips; timed on one thread.")


@app.command()
def publish(
    model: ModelArgument,
    repo_id: Annotated[str, typer.Argument(help="Where it goes, such as owner/bbcry-v4.")],
    private: Annotated[bool, typer.Option("--private", help="Only the owner may see it.")] = False,
    space: Annotated[
        bool, typer.Option("--space", help="Publish the web page as a Space that runs this model.")
    ] = False,
    licence: Annotated[str | None, typer.Option("--license", help="The Hub's name for the weights' licence.")] = None,
    hardware: Annotated[
        str | None, typer.Option(help="The Space's hardware. A free account needs zero-a10g.  [default: cpu-basic]")
    ] = None,
    examples: Examples = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only write the folder that would be uploaded.")] = False,
    out: Annotated[Path | None, typer.Option(help="That folder.")] = None,
) -> None:
    """Upload a model, or the web page, to the Hugging Face Hub."""
    from ..publishing import upload

    if dry_run != (out is not None):
        raise BbcryError("--dry-run and --out go together")
    if (examples or hardware) and not space:
        raise BbcryError("--examples and --hardware are for the web page, and go with --space")
    if out is None:
        address = upload.publish(model, repo_id, private, space, licence, examples, hardware)
        say(f"Published, and read back whole: {address}")
    else:
        say(
            *map(str, upload.stage(model, repo_id, out, space, licence, examples, hardware)),
            f"Nothing was uploaded. The folder is {out}.",
        )
