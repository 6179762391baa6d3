"""Copies a finished model into the package (MODEL_FOLDER NAME), and rewrites the docs that quote shipped evidence.

With no arguments it only rewrites the docs.
"""

import sys
import tempfile
from pathlib import Path

from bbcry_hf.export.copying import copy_checkpoint
from bbcry_hf.names import SHIPPED_MODELS
from bbcry_hf.publishing.card import model_card
from bbcry_hf.reporting.results import result_tables
from bbcry_hf.runtime.checkpoint import SHIPPED, Checkpoint
from bbcry_hf.runtime.classifier import load

ROOT = Path(__file__).resolve().parent.parent


def ship(source: str, name: str) -> None:
    """The source may be the shipped folder itself, so that is only replaced once its successor is whole."""
    if name not in SHIPPED_MODELS:
        sys.exit(f"NAME must be {' or '.join(SHIPPED_MODELS)}")
    checkpoint, folder = load(Path(source)).checkpoint, SHIPPED / name
    if folder.resolve() in checkpoint.folder.resolve().parents:
        sys.exit(f"{source} is inside the folder that it would replace")
    with tempfile.TemporaryDirectory(dir=SHIPPED) as temporary:
        staged = Path(temporary, name)
        copy_checkpoint(checkpoint, staged)
        for module in staged.glob("*.py"):  # linked, so that the model's code is in the repository once
            module.unlink()
            module.symlink_to(f"../../../modeling/{module.name}")
        for path in staged.rglob("*"):
            if path.is_file() and not path.is_symlink():
                path.chmod(0o644)
        if folder.exists():
            folder.rename(Path(temporary, "earlier"))
        staged.rename(folder)


def generated_docs() -> dict[Path, str]:
    results = (ROOT / "docs/results.md").read_text()
    for name in SHIPPED_MODELS:
        tables = "\n\n".join(table.markdown() for table in result_tables(Checkpoint.open(name).evidence))
        before, opening, rest = results.partition(f"<!-- {name} -->\n")
        results = f"{before}{opening}{tables}\n{rest[rest.index('<!-- end -->') :]}"
    return {
        ROOT / "docs/results.md": results,
        ROOT / "model_card.md": model_card(Checkpoint.open("bbcry-v4"), "OWNER/bbcry-v4"),
    }


if __name__ == "__main__":
    if sys.argv[1:]:
        ship(*sys.argv[1:])
    for path, text in generated_docs().items():
        path.write_text(text)
