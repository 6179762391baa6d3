"""Copies a checkpoint, with this package's own model code."""

import shutil
from pathlib import Path

from ..errors import CheckpointError
from ..files import copy_file
from ..runtime.checkpoint import (
    CONFIG_NAME,
    CRIES_NAME,
    EVIDENCE_NAME,
    FP32_NAME,
    HEARD_NAME,
    INT8_NAME,
    POOLING_NAME,
    WEIGHTS_NAME,
    Checkpoint,
    context_graph,
)

PACKAGE = Path(__file__).parent.parent
PREPROCESSOR_NAME = "preprocessor_config.json"


def copy_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    """The weights and what belongs to them, with this package's own model code: never code from the source folder."""
    (folder / POOLING_NAME).parent.mkdir(parents=True, exist_ok=True)
    for name in (CONFIG_NAME, WEIGHTS_NAME, PREPROCESSOR_NAME):
        if not (checkpoint.folder / name).exists():
            raise CheckpointError(f"{checkpoint.folder} is not a whole checkpoint: it has no {name}")
        copy_file(checkpoint.folder / name, folder / name)
    contexts = [str(context_graph(Path(name))) for name in (INT8_NAME, FP32_NAME)]
    for name in (INT8_NAME, FP32_NAME, *contexts, POOLING_NAME, HEARD_NAME, CRIES_NAME):
        if (checkpoint.folder / name).exists():
            copy_file(checkpoint.folder / name, folder / name)
    for module in model_code():
        shutil.copyfile(module, folder / module.name)
    if checkpoint.evidence:
        copy_file(checkpoint.folder / EVIDENCE_NAME, folder / EVIDENCE_NAME)


def package_folder(name: str) -> Path:
    """Where a subpackage's files are. A checkout keeps `modeling` and `space` beside the package, linked or not."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name


def model_code() -> list[Path]:
    modules = sorted(package_folder("modeling").glob("[!_]*.py"))
    if not modules:
        raise CheckpointError("this copy of Bbcry lacks the model's code; install it again")
    return modules
