"""How a result says to score a sample. docs/new-samples.md describes ``attrs["scoring"]``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from daskfe.engine import Array
from daskfe.errors import InputError

# The first release did not say, and only its biplots placed new samples.
_OF_FORMAT_1 = {"biplot": {"scores": "sample_markers", "weights": "weights", "slopes": "feature_slopes"}}


@dataclass(frozen=True)
class Recipe:
    """scores = (prepared values - centre)' weights + offset. Axes that are not `live` have no weights."""

    fitted: xr.DataArray  # the scores of the fit's own samples
    axis: list[str]  # the dimension that the scores have beside the samples', if any
    weights: Array  # features x live axes
    slopes: Array  # the same: what the scores, less the offset, predict for a feature, less its centre
    centre: Array
    offset: Array
    live: Array
    regularised: bool  # whether the slopes are shrunken, so that any evidence at all gives sound scores

    @classmethod
    def of(cls, result: xr.Dataset) -> Recipe:
        analysis = result.attrs["analysis"]
        if not (said := result.attrs.get("scoring", _OF_FORMAT_1.get(analysis))):
            raise InputError(
                f"This result of {analysis} has no weights to score samples with. If it comes from an "
                "earlier release, run it again; if from several cohorts, use the selection of one."
            )
        dim = result.attrs["feature_dim"]

        def values(key: str, default: Any) -> Any:
            if key not in said:
                return default
            return np.nan_to_num(result[said[key]].transpose(dim, ..., missing_dims="ignore").values)

        weights = values("weights", None).reshape(result.sizes[dim], -1)
        divisor = values("divisor", np.ones(weights.shape[1]))
        weights = np.divide(weights, divisor, np.zeros(weights.shape), where=divisor != 0)
        joint, centre = said.get("joint", False), values("centre", np.zeros(len(weights)))
        live = np.asarray(weights.any(axis=0) | joint)  # another layer may have an axis's weights
        if not live.any():
            raise InputError(f"This result of {analysis} found nothing that samples could be scored on.")
        if "slopes" in said:
            slopes = values("slopes", None).reshape(weights.shape)[:, live]
        else:
            lengths = np.linalg.norm(weights[:, live], axis=0)
            unit = weights[:, live] / lengths
            slopes = unit @ np.linalg.pinv(unit.T @ unit, hermitian=True) / lengths
        return cls(
            result[said["scores"]],
            [str(each) for each in result[said["weights"]].dims if each != dim],
            weights[:, live],
            slopes,
            centre,
            values("offset", 0) + centre @ weights,
            live,
            said.get("regularised", False),
        )

    @property
    def weighted(self) -> Array:
        """The features to read. A layer without weights is still read, to tell which samples it has."""
        return np.asarray(self.weights.any(axis=1) | ~self.weights.any())
