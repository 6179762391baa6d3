"""Windows as a `datasets.Dataset` for the trainer, with what is frozen computed once."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from accelerate import PartialState
from datasets import Dataset
from torch import Tensor, nn

from ..modeling import BbcryForAudioClassification
from .any_teacher import Teacher
from .sampling import WindowSet
from .store import cached_table, fingerprint, view
from .trainer import run_layers

Batch = dict[str, Tensor]
Loader = Callable[[], Any]


def half_precision(wanted: bool) -> torch.dtype | None:
    """The 16-bit type that this machine computes faster than fp32, if there is one."""
    if not wanted:
        return None
    if torch.cuda.is_available():
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    capabilities = torch.cpu.get_capabilities()
    return torch.bfloat16 if capabilities.get("avx512_bf16") or capabilities.get("amx_bf16") else None


@dataclass(frozen=True)
class Examples:
    windows: WindowSet
    folder: Path
    precision: torch.dtype | None
    tables: dict[str, Dataset] = field(default_factory=dict)
    teacher_head: Callable[[Tensor, Tensor], Tensor] | None = None
    """Turns a frozen teacher's own logits and states into logits for the corpus's labels."""

    def batch(self, rows: list[int], columns: list[str]) -> Batch:
        batch = {name: self._read(name, rows) for name in columns if name in self.tables}
        if len(batch) < len(columns):
            windows = [self.windows[row] for row in rows]
            drawn = {
                "input_values": torch.from_numpy(np.stack([window.audio for window in windows])),
                "labels": torch.tensor([window.allowed for window in windows]),
                "kinds": torch.tensor([window.kind for window in windows]),
            }
            batch = drawn | batch
        if self.teacher_head and "teacher_logits" in columns:
            batch["teacher_logits"] = self.teacher_head(batch["teacher_logits"], self._read("teacher_states", rows))
        return {name: batch[name] for name in columns}

    def dataset(self, columns: list[str]) -> Dataset:
        rows = Dataset.from_dict({"row": np.arange(len(self.windows))})
        return rows.with_transform(lambda batch: self.batch(batch["row"], columns))

    def with_features(self, load: Loader, model_key: str) -> Self:
        """Adds `features`, the output of the frozen convolutions that `load` gives."""

        def compute(front_end: nn.Module, batch: Batch) -> Batch:
            return {"features": front_end(batch["input_values"]), "labels": batch["labels"]}

        return self._with("convolutions", load, model_key, ["input_values", "labels"], compute, batch_size=4)

    def with_teacher(self, teacher: BbcryForAudioClassification, teacher_key: str) -> Self:
        """Adds `teacher_logits` and `teacher_states`. The features must be the teacher's."""

        def compute(model: BbcryForAudioClassification, batch: Batch) -> Batch:
            _, states, logits = run_layers(model, None, batch["features"])
            return {"teacher_logits": logits, "teacher_states": torch.stack(states, dim=1)}

        return self._with("teacher-outputs", lambda: teacher, teacher_key, ["features"], compute, batch_size=16)

    def with_frozen_teacher(self, teacher: Teacher, teacher_key: str) -> Self:
        """Adds `teacher_states`, and `teacher_logits` for the teacher's own labels."""

        def compute(model: Teacher, batch: Batch) -> Batch:
            return dict(zip(("teacher_logits", "teacher_states"), model(batch["input_values"]), strict=True))

        return self._with("teacher-outputs", lambda: teacher, teacher_key, ["input_values"], compute, batch_size=4)

    def _with(
        self,
        name: str,
        load: Loader,
        key: str,
        inputs: list[str],
        compute: Callable[[Any, Batch], Batch],
        batch_size: int,
    ) -> Self:
        device = PartialState().device
        model = cache(lambda: load().to(device).eval())  # only loaded if the table is not on disk yet

        def serialised(rows: list[int]) -> dict[str, list[Any]]:
            batch = {column: value.to(device) for column, value in self.batch(rows, inputs).items()}
            loaded = model()  # loading may export a graph, which must not be traced in half precision
            with torch.no_grad(), torch.autocast(device.type, self.precision, enabled=self.precision is not None):
                outputs = compute(loaded, batch)
            data = {column: [row.tobytes() for row in value.half().cpu().numpy()] for column, value in outputs.items()}
            return data | {f"{column} shape": [value.shape[1:]] * len(rows) for column, value in outputs.items()}

        path = self.folder / f"{name}-{fingerprint(self.windows.key, key, self.precision)}.arrow"
        table = cached_table(path, len(self.windows), serialised, batch_size)
        added = [column for column in table.column_names if f"{column} shape" in table.column_names]
        return replace(self, tables=self.tables | dict.fromkeys(added, table))

    def _read(self, column: str, rows: list[int]) -> Tensor:
        table = self.tables[column]
        values = torch.from_numpy(np.stack([view(table, column, row, np.float16) for row in rows]))
        return values.unflatten(1, table.data.column(f"{column} shape")[0].as_py()).float()
