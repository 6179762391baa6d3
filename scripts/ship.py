"""Copies a finished model into the package (MODEL_FOLDER NAME), and rewrites the docs that quote shipped evidence.

With no arguments it only rewrites the docs.
"""

import json
import sys
import tempfile
from pathlib import Path

from bbcry_hf.export.copying import copy_checkpoint
from bbcry_hf.names import SHIPPED_MODELS
from bbcry_hf.publishing.card import SHIPPED_LICENCE, model_card
from bbcry_hf.reporting.results import result_tables
from bbcry_hf.reporting.tables import NOTHING, Table, percent
from bbcry_hf.runtime.checkpoint import CONFIG_NAME, SHIPPED, Checkpoint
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
        config = checkpoint.config | {"license": SHIPPED_LICENCE}
        (staged / CONFIG_NAME).write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")  # as transformers does
        for module in staged.glob("*.py"):  # linked, so that the model's code is in the repository once
            module.unlink()
            module.symlink_to(f"../../../modeling/{module.name}")
        for path in staged.rglob("*"):
            if path.is_file() and not path.is_symlink():
                path.chmod(0o644)
        if folder.exists():
            folder.rename(Path(temporary, "earlier"))
        staged.rename(folder)


def headline_table() -> Table:
    edge, v4 = (Checkpoint.open(name).evidence for name in SHIPPED_MODELS)
    rows = {
        "cries found at 1% false positives": [edge.detection, v4.detection, edge.yamnet],
        "the same in a room, with noise as loud as the cry": [edge.noisy, v4.noisy, edge.yamnet_noisy],
    }
    cells = [[name, *(percent(found.found_at_1_percent) for found in columns)] for name, columns in rows.items()]
    for name, field in (("cries found", "found"), ("other sounds taken for crying", "false_positives")):
        figures = (percent(getattr(evidence.detection, field)) for evidence in (edge, v4))
        cells.append([f"{name} at the default threshold", *figures, NOTHING])
    counts = edge.detection
    title = f"On {counts.cries} cries and {counts.other_sounds:,} other sounds that the models never heard"
    return Table(title, ["", *SHIPPED_MODELS, "YAMNet"], cells, "Brackets hold 95% intervals over infants and sources.")


def with_tables(page: Path, sections: dict[str, list[Table]]) -> str:
    """The page, with each section's tables between its `<!-- name -->` and the next `<!-- end -->`."""
    text = page.read_text()
    for name, tables in sections.items():
        before, opening, rest = text.partition(f"<!-- {name} -->\n")
        markdown = "\n\n".join(table.markdown() for table in tables)
        text = f"{before}{opening}{markdown}\n{rest[rest.index('<!-- end -->') :]}"
    return text


def generated_docs() -> dict[Path, str]:
    headline = {"headline": [headline_table()]}
    detail = {name: result_tables(Checkpoint.open(name).evidence) for name in SHIPPED_MODELS}
    pages = {"README.md": headline, "docs/results.md": headline, "docs/results-in-detail.md": detail}
    docs = {ROOT / name: with_tables(ROOT / name, sections) for name, sections in pages.items()}
    return docs | {ROOT / "model_card.md": model_card(Checkpoint.open("bbcry-v4"), "OWNER/bbcry-v4")}


if __name__ == "__main__":
    if sys.argv[1:]:
        ship(*sys.argv[1:])
    for path, text in generated_docs().items():
        path.write_text(text)
