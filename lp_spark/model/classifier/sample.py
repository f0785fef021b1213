"""Labelled feature rows, as arrays and as Arrow."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa

ROW_SCHEMA = (
    "features array<float>, label boolean, weight double, kept double, group long, held_out boolean"
)


@dataclass(frozen=True)
class Sample:
    """Rows of `ROW_SCHEMA`, one array per column.

    `kept` is the chance that a negative like this row had of being sampled, and is given for
    positives too. `weight` undoes any sampling that treats both labels alike. Rows of one `group`
    compete in one ranking. `held_out` rows calibrate the classifier and never train it.
    """

    features: np.ndarray
    label: np.ndarray
    weight: np.ndarray
    kept: np.ndarray
    group: np.ndarray
    held_out: np.ndarray

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: np.ndarray) -> "Sample":
        return Sample(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def offset(self) -> np.ndarray:
        """What sampling added to each row's log-odds."""
        return -np.log(self.kept)

    @property
    def population(self) -> np.ndarray:
        """How many pairs each row stands for."""
        return np.where(self.label, self.weight, self.weight / self.kept)

    @property
    def rarer_label_count(self) -> int:
        return int(min(self.label.sum(), (~self.label).sum()))

    @staticmethod
    def concatenate(parts: Sequence["Sample"]) -> "Sample":
        names = [column.name for column in fields(Sample)]
        return Sample(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def order(self) -> np.ndarray:
        """One that only the rows' contents decide."""
        return np.lexsort((self.features.sum(axis=1), self.kept, self.label, self.group))

    def in_order(self) -> "Sample":
        return self[self.order()]

    def to_arrow(self) -> pa.RecordBatch:
        count, width = self.features.shape
        features = pa.ListArray.from_arrays(
            np.arange(count + 1, dtype=np.int32) * width, self.features.astype(np.float32).ravel()
        )
        columns = [
            self.label.astype(bool),
            self.weight.astype(float),
            self.kept.astype(float),
            self.group.astype(np.int64),
            self.held_out.astype(bool),
        ]
        return pa.record_batch([features, *columns], [column.name for column in fields(self)])

    @staticmethod
    def from_arrow(batch: pa.RecordBatch) -> "Sample":
        features = batch["features"].flatten().to_numpy().reshape(len(batch), -1)
        rest = [batch[column.name].to_numpy(zero_copy_only=False) for column in fields(Sample)[1:]]
        return Sample(features, *rest)
