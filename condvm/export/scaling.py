"""From a row as the user has it to the features of a machine, in one form for every source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from condvm.arrays import Array, dense
from condvm.tabular.features import Indices
from condvm.tabular.model import TableModel
from condvm.tabular.scaling import squash

#: This many scales from the centre, a squash has reached its limit and z² still fits float32.
SATURATED = 1e9


@dataclass(frozen=True, eq=False)
class Scaling:
    """Each feature is ``z / sqrt(1 + (z / limit)²)`` for ``z = (x[source] - centre) * factor``.

    Attributes
    ----------
    n_inputs : int
        The length of a row `x`.
    source, centre, factor : arrays of shape (features,)
    low, high : arrays of shape (features,)
        The input is first clipped to this range.
    limit : array of shape (features,)
        Infinite where there is no squash.
    shift : array of shape (features,)
        Added after the squash.
    missing : array of shape (features,)
        The feature where its input is missing; NaN if the model needs a number there.
    marks : tuple of float
        Inputs that are missing, as NaN is.
    """

    n_inputs: int
    source: Array
    low: Array
    high: Array
    centre: Array
    factor: Array
    limit: Array
    shift: Array
    missing: Array
    marks: tuple[float, ...] = ()

    @classmethod
    def identity(cls, width: int) -> Self:
        """Return the scaling that changes nothing."""
        values = (-np.inf, np.inf, 0.0, 1.0, np.inf, 0.0, np.nan)
        return cls(width, np.arange(width), *np.repeat(np.array(values)[:, None], width, axis=1))

    @property
    def selects(self) -> bool:
        in_place = np.array_equal(self.source, np.arange(len(self.source)))
        return not in_place or len(self.source) != self.n_inputs

    @property
    def clips(self) -> bool:
        return bool(np.isfinite([self.low, self.high]).any())

    @property
    def scales(self) -> bool:
        return bool(self.centre.any() or (self.factor != 1).any())

    @property
    def squashes(self) -> bool:
        return bool(np.isfinite(self.limit).any())

    @property
    def fills(self) -> bool:
        return not np.isnan(self.missing).all()

    @property
    def is_affine(self) -> bool:
        """Whether a shift and a factor are all that happens to a number."""
        return not (self.clips or self.squashes or self.marks) and bool(self.factor.all())

    def apply(self, X: Any, dtype: type = np.float64) -> Array:
        """Return the features of the rows `X`, computed in `dtype`."""
        cast = partial(np.asarray, dtype=dtype)
        x = cast(dense(X))[:, self.source]
        z = (x.clip(cast(self.low), cast(self.high)) - cast(self.centre)) * cast(self.factor)
        z = z / np.sqrt(1 + (z / cast(self.limit)) ** 2) + cast(self.shift)
        return np.where(np.isnan(x) | np.isin(x, cast(self.marks)), cast(self.missing), z)

    def invert(self, features: Array) -> Array:
        """Return rows whose features are these, or the nearest that there are."""
        z = features - self.shift
        z /= np.sqrt(np.maximum(1 - (z / self.limit) ** 2, 0.01))
        X, used = np.zeros((len(z), self.n_inputs)), self.factor != 0
        X[:, self.source[used]] = z[:, used] / self.factor[used] + self.centre[used]
        return X

    def then(self, centre: Any, factor: Any, bounds: Any = (-np.inf, np.inf)) -> Self:
        """Follow this unsquashed scaling by ``clip((z - centre) * factor, *bounds)``."""
        centre, factor = self.centre + centre / self.factor, self.factor * factor
        ends = [centre + bound / factor for bound in bounds]
        low, high = self.low.clip(*ends), self.high.clip(*ends)
        return replace(self, low=low, high=high, centre=centre, factor=factor)


def scaling_of_steps(steps: Sequence[Any], width: int) -> Scaling:
    """Fold scikit-learn's fitted scalers, in order, into one scaling."""
    scaling = Scaling.identity(width)
    for step in steps:
        kind, clips = type(step), getattr(step, "clip", False)
        if kind is StandardScaler:
            centre = step.mean_ if step.with_mean else 0.0
            scaling = scaling.then(centre, 1 / step.scale_ if step.with_std else 1.0)
        elif kind is RobustScaler:
            centre = step.center_ if step.with_centering else 0.0
            scaling = scaling.then(centre, 1 / step.scale_ if step.with_scaling else 1.0)
        elif kind is MinMaxScaler:
            bounds = [step.feature_range] if clips else []
            scaling = scaling.then(-step.min_ / step.scale_, step.scale_, *bounds)
        else:  # MaxAbsScaler, the last that `split_pipeline` lets through.
            scaling = scaling.then(0.0, 1 / step.scale_, *([(-1, 1)] if clips else []))
    return scaling


def scaling_of_table(model: TableModel, inputs: Sequence[str]) -> Scaling:
    """Return a command-line model's encoding, for rows that hold the columns named `inputs`."""
    features = model.features
    if any(part.codes for part in getattr(features, "columns", [features])):
        raise ValueError("a model file of version 2 with gap codes cannot be exported; fit again")
    if isinstance(features, Indices):
        scaling = Scaling.identity(len(features.used)).then(0.0, 1 / features.scale)
        places = features.used - features.base
        scaling = replace(scaling, n_inputs=int(places[-1]) + 1, source=places)
        if features.limit == np.inf:  # The shift that keeps zero at zero then undoes the centring.
            return scaling
        centre = scaling.centre if features.centre is None else features.centre
        limit = np.full(len(centre), features.limit)
        shift = squash(centre * scaling.factor, features.limit)
        return _saturating(replace(scaling, centre=centre, limit=limit, shift=shift))
    rows: list[tuple[Any, ...]] = []
    for column in features.columns:
        if column.kind != "number":
            raise ValueError(
                f"column {column.name!r} holds {'dates' if column.kind == 'date' else 'text'}, and "
                "an export takes only numbers; write it as numbers, or fit with --ignore"
            )
        source, factor = inputs.index(column.name), 1 / column.scale
        bounds = (column.low, column.high) if column.clipped else (-np.inf, np.inf)
        missing = squash(np.array((column.fill - column.centre) * factor), column.limit)
        rows.append((source, *bounds, column.centre, factor, column.limit, 0.0, missing))
        if column.gaps:
            rows.append((source, -np.inf, np.inf, 0.0, 0.0, np.inf, 0.0, 1.0))
    fields: list[Any] = [np.array(field) for field in zip(*rows, strict=True)]
    return _saturating(replace(Scaling(len(inputs), *fields), marks=model.na_numbers))


def _saturating(scaling: Scaling) -> Scaling:
    """Clip each squashed input where that changes nothing, so that its square cannot overflow."""
    reach = np.full(len(scaling.source), np.inf)
    np.divide(SATURATED, scaling.factor, out=reach, where=np.isfinite(scaling.limit))
    ends = scaling.centre - reach, scaling.centre + reach
    return replace(scaling, low=scaling.low.clip(*ends), high=scaling.high.clip(*ends))
