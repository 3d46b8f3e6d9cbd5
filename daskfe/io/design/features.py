"""The features: keep those that are asked for, and number or merge the repeated ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from daskfe.engine.scratch import Scratch
from daskfe.errors import some
from daskfe.io.design.folding import meeting, merge, repeats
from daskfe.io.labels import assemble, distinct
from daskfe.io.request import Request
from daskfe.io.spools import Spool, by_features, chunks_of


@dataclass(frozen=True)
class _Merger:
    """Drops the later rows of each group from a block, and puts the merged row in place of the first."""

    kept: NDArray[np.bool_]
    edges: NDArray[np.intp]
    groups: Mapping[int, NDArray[np.intp]]
    offsets: Mapping[int, int]
    spool: Spool
    how: str
    dtype: np.dtype[Any]

    def __call__(self, block: NDArray[Any], block_id: tuple[int, ...]) -> NDArray[Any]:
        rows = self.edges[block_id[0]] + np.arange(len(block))
        merged = block[self.kept[rows]].astype(self.dtype, copy=False)
        for place, row in enumerate(rows[self.kept[rows]].tolist()):
            if row in self.groups:
                members = [
                    self.spool.get(self.offsets[i], block.dtype, 0, 1, block.shape[1:])
                    for i in self.groups[row]
                ]
                merged[place] = merge(np.concatenate(members), self.how)
        return np.asarray(merged)


def with_features(x: xr.DataArray, where: Mapping[str, Any], request: Request) -> xr.DataArray:
    dim, notes, how = x.dims[0], x.attrs["notes"], request.duplicates
    if where:
        table = pd.DataFrame({name: coord.values for name, coord in x.coords.items() if coord.dims == (dim,)})
        x = x.isel({dim: meeting(table, where, "feature", notes)})
    if dim not in x.coords:
        return x
    if how and (groups := repeats(x[dim].values)):
        notes.append(
            f"Repeated features were merged by taking the {how}: {some(x[dim].values[sorted(groups)])}."
        )
        x = _merged(x, groups, how, request.scratch)
    labels = x[dim].values
    unique = distinct(labels, "feature", notes)
    return (x if unique is labels else x.assign_coords({dim: xr.Variable([dim], unique)})).assign_attrs(
        notes=notes
    )


def _merged(x: xr.DataArray, groups: dict[int, NDArray[np.intp]], how: str, scratch: Scratch) -> xr.DataArray:
    data, spool, offsets = by_features(x.data, scratch), Spool(scratch.path), dict[int, int]()
    members = np.sort(np.concatenate(list(groups.values())))
    kept = np.ones(len(x), bool)
    kept[np.setdiff1d(members, list(groups))] = False
    if how == "first":
        groups = {}
    else:
        # A group's rows may lie anywhere, so they are set aside where any block can reach them.
        for (top, *_), chunk in chunks_of(data):
            rows = members[slice(*np.searchsorted(members, [top, top + len(chunk)]))]
            start = spool.put(chunk[rows - top])
            offsets.update(zip(rows.tolist(), start + np.arange(len(rows)) * chunk[:1].nbytes, strict=True))
    dtype = np.dtype(float) if groups and x.dtype.kind != "f" else x.dtype
    edges = np.cumsum((0, *data.chunks[0]))
    heights = np.diff(np.cumsum(np.concatenate([[0], kept]))[edges])
    merged = da.map_blocks(
        _Merger(kept, edges, groups, offsets, spool, how, dtype),
        data,
        chunks=(tuple(heights.tolist()), *data.chunks[1:]),
        meta=np.empty((0,) * x.ndim, dtype),
        name=f"merged-{spool.key}",
    ).blocks[np.flatnonzero(heights).tolist()]
    coords = x.coords.to_dataset().isel({x.dims[0]: kept}).coords
    return assemble(merged, coords, x.dims, x.attrs)
