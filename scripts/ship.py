"""Copies a finished model into the package (MODEL_FOLDER NAME), and rewrites the docs that quote shipped evidence.

With no arguments it only rewrites the docs.
"""

import shutil
import sys
from pathlib import Path

from bbcry_hf.evaluation.summary import result_tables
from bbcry_hf.names import SHIPPED_MODELS
from bbcry_hf.release.card import model_card
from bbcry_hf.release.staging import copy_checkpoint
from bbcry_hf.runtime.checkpoint import SHIPPED, Checkpoint

ROOT = Path(__file__).resolve().parent.parent


def ship(source: str, name: str) -> None:
    checkpoint, folder = Checkpoint.open(Path(source)), SHIPPED / name
    shutil.rmtree(folder, ignore_errors=True)
    copy_checkpoint(checkpoint, folder)
    for module in folder.glob("*.py"):  # linked, so that the model's code is in the repository once
        module.unlink()
        module.symlink_to(f"../../../modeling/{module.name}")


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
