"""How far the values of many columns reach, and which of them are codes and not amounts."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from condvm.arrays import Array
from condvm.tabular.moments import Moments

#: A random sample tells where the bulk of a column lies: so many values, within these rows.
SAMPLE_VALUES, SAMPLE_ROWS = 2**20, (200, 4000)
#: The bulk leaves out this share of the values at each end.
TAIL = 0.1
#: A normal column's bulk is 2.6 deviations wide; one narrower than this is lost in scaling.
NARROWEST_BULK = 0.1
#: At each end of a column, this many different values may be codes.
MOST_CODES = 3
#: A code lies this many times the range of the other values away from them. One that repeats
#: needs only so many of their deviations, if they are at least `VARIED` different values.
RANGES_AWAY, DEVIATIONS_AWAY = 10, 8
#: The other values show their range only if this many differ from the commonest of them.
VARIED = 10
CODES_FOUND = "Gap codes{example}, filled and flagged: {names}; --keep overrules this"

#: For each column that has codes, the rows that `without` has found with each of them.
Codes = dict[int, dict[float, int]]


class Extents:
    """The few least and greatest different values of each column, and a sample of its rows."""

    def __init__(self, width: int) -> None:
        self._lows, self._highs = np.full((2, width, MOST_CODES + 1), np.nan)
        self._size = int(np.clip(SAMPLE_VALUES // max(width, 1), *SAMPLE_ROWS))
        self._sample: Array = np.zeros((width, 0))
        self._lots: Array = np.zeros(0)
        self._rng = np.random.default_rng(0)

    def add(self, values: Array) -> None:
        """Take in a block with one column to a row, in which NaN is missing."""
        _keep_least(self._lows, values)
        _keep_least(self._highs, -values)
        # The rows with the lowest lots are the same however the file is cut into blocks.
        drawn = self._rng.random(len(values.T))
        rivals = drawn < (self._lots.max() if len(self._lots) == self._size else 1)
        lots = np.append(self._lots, drawn[rivals])
        kept = np.argsort(lots)[: self._size]
        self._sample = np.hstack([self._sample, values[:, rivals]])[:, kept]
        self._lots = lots[kept]

    def range(self, column: int) -> tuple[float, float]:
        """Return a column's least and greatest value."""
        return self._lows[column, 0], -self._highs[column, 0]

    def codes(self, columns: Iterable[int], but: float | None = None) -> Codes:
        """Return the few values, such as -9999, that stand far apart from the rest of a column."""
        found = {c: {code: 0 for code in self._apart(c) if code != but} for c in columns}
        return {column: codes for column, codes in found.items() if codes}

    def stray(self, column: int, deviation: float) -> float | None:
        """Return the furthest value, if a few like it make nearly all of a column's deviation."""
        sample = np.sort(self._sampled(column))
        tail = int(TAIL * (len(sample) - 1))
        if not (len(sample) and 0 < sample[-1 - tail] - sample[tail] < NARROWEST_BULK * deviation):
            return None
        return max(self.range(column), key=lambda value: abs(value - sample[tail]))

    def _apart(self, column: int) -> list[float]:
        lows, highs = self._lows[column].tolist(), (-self._highs[column]).tolist()
        values, counts = np.unique(self._sampled(column), return_counts=True)
        repeated = set(values[counts > 1].tolist())
        for below, above in sorted(product(range(MOST_CODES + 1), repeat=2), key=sum)[:0:-1]:
            low, high, codes = lows[below], highs[above], (*lows[:below], *highs[:above])
            gaps = [low - code if code < low else code - high for code in codes]
            if not low < high:
                continue
            far = min(gaps) > RANGES_AWAY * (high - low)
            if not (far or (len(values) > VARIED and repeated.issuperset(codes))):
                continue
            inside = (low <= values) & (values <= high)
            if counts[inside].sum() - counts[inside].max(initial=0) < VARIED:
                continue
            if far or min(gaps) > DEVIATIONS_AWAY * _scale(values[inside], counts[inside]):
                return sorted(codes)
        return []

    def _sampled(self, column: int) -> Array:
        return self._sample[column][~np.isnan(self._sample[column])]


def without(coded: Codes, values: Array) -> Array:
    """Return a block, one column to a row, with NaN for the codes; count those in `coded`."""
    values = values.copy()
    for column, counts in coded.items():
        for code in counts:
            found = values[column] == code
            values[column, found] = np.nan
            counts[code] += int(found.sum())
    return values


def _scale(values: Array, counts: Array) -> float:
    """Return what scaling would divide these values by; too few different ones show nothing."""
    if len(values) < VARIED:
        return np.inf
    moments = Moments(1)
    moments.add_dense(values.repeat(counts)[None])
    return moments.summary(counts.sum())[2].item()


def _keep_least(least: Array, values: Array) -> None:
    """Merge each row of `values` into the same row of `least`, which is sorted, with NaN last."""
    news = ~(values >= least[:, -1:]) & ~np.isnan(values)
    for known in least.T:
        news &= values != known[:, None]
    rows = np.flatnonzero(news.any(axis=1))
    merged = np.sort(np.hstack([least[rows], values[np.ix_(rows, news.any(axis=0))]]))
    merged[:, 1:][merged[:, 1:] == merged[:, :-1]] = np.nan
    least[rows] = np.sort(merged)[:, : least.shape[1]]
