"""`select` as a scikit-learn feature selector."""

from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from daskfe.engine import Array
from daskfe.seeds import seed_from
from daskfe.selection.extraction import select


class FeatureSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the features that :func:`daskfe.select` selects. Samples are in rows.

    `top_k` keeps that many of the best ranked features instead, so that every fold of a cross-validation has
    some. Whole numbers and text in `y` are groups; other numbers are a trait. `result_` is the full result.
    """

    def __init__(
        self,
        *,
        top_k: int | None = None,
        method: str = "auto",
        null: str = "gaussian",
        alpha: float | None = None,
        component: int | None = None,
        rank: int | None = None,
        values: str = "auto",
        scale: bool | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.top_k = top_k
        self.method = method
        self.null = null
        self.alpha = alpha
        self.component = component
        self.rank = rank
        # `select` calls this `transform`, which here is the name of a method.
        self.values = values
        self.scale = scale
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> FeatureSelector:
        if self.top_k is not None:
            check_scalar(self.top_k, "top_k", Integral, min_val=1)
        X, y = validate_data(
            self, X, y, ensure_min_samples=3, ensure_min_features=2, ensure_all_finite="allow-nan"
        )
        options = self.get_params()
        options |= {"transform": options.pop("values"), "seed": seed_from(options.pop("random_state"))}
        del options["top_k"]
        # A constant sample cannot be scaled, and a pipeline has no way to leave it out.
        varied = np.nanmax(X, axis=1) > np.nanmin(X, axis=1)
        X, y = (X, y) if varied.all() else (X[varied], y[varied])
        x = xr.DataArray(X, {"y": ("sample", y)}, ("sample", "gene"))
        trait = y.dtype.kind in "iuf" and (len(np.unique(y)) > len(y) / 2 or bool((y % 1).any()))
        self.result_ = select(x, by="y", as_groups=not trait, **options)
        self.scores_ = np.abs(self.result_["score"].values)
        self.pvalues_ = self.result_["p"].values
        return self

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        if self.top_k is None:
            return np.asarray(self.result_["selected"].values)
        return np.isin(np.arange(len(self.scores_)), np.argsort(-self.scores_, kind="stable")[: self.top_k])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        return tags
