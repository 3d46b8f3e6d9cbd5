"""Regroup an array through scratch files: each is written whole, and any rows can be read from all."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from daskfe.engine.arrays import Array


@dataclass(frozen=True)
class Panel:
    """Every row of an array, for the box of its other dimensions that starts at `corner`."""

    file: Path
    corner: tuple[int, ...]
    shape: tuple[int, ...]
    dtype: str

    @classmethod
    def write(cls, file: Path, corner: tuple[int, ...], values: Array) -> Panel:
        file.write_bytes(np.ascontiguousarray(values).data)
        return cls(file, corner, values.shape[1:], values.dtype.str)

    @property
    def box(self) -> tuple[slice, ...]:
        return tuple(slice(first, first + size) for first, size in zip(self.corner, self.shape, strict=True))


def read_rows(panels: list[Panel], start: int, stop: int) -> Array:
    """The panels are in C order."""
    rows = np.empty((stop - start, *(side.stop for side in panels[-1].box)), panels[-1].dtype)
    for panel in panels:
        width = math.prod(panel.shape)
        piece = np.fromfile(panel.file, panel.dtype, len(rows) * width, offset=rows.itemsize * start * width)
        rows[:, *panel.box] = piece.reshape(len(rows), *panel.shape)
    return rows
