"""Regroup an array through scratch files: each is written whole, and any rows can be read from all."""

import math
from dataclasses import dataclass
from functools import cached_property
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

    @cached_property
    def box(self) -> tuple[slice, ...]:
        return tuple(slice(first, first + size) for first, size in zip(self.corner, self.shape, strict=True))


def read_rows(panels: list[Panel], start: int, stop: int) -> Array:
    """The panels are in C order."""
    rows = np.empty((stop - start, *(side.stop for side in panels[-1].box)), panels[-1].dtype)
    for panel in panels:
        piece = np.empty((len(rows), *panel.shape), panel.dtype)
        with panel.file.open("rb") as stream:  # np.fromfile takes far longer to start
            stream.seek(piece.itemsize * start * math.prod(panel.shape))
            if stream.readinto(piece) < piece.nbytes:
                raise OSError(f"The scratch file {panel.file} is cut short.")
        rows[:, *panel.box] = piece
    return rows
