"""What estimators in files of versions 1 and 2 need, to predict as they did when saved."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from condvm.arrays import Array
from condvm.solvers.calibration import couple
from condvm.solvers.examples import Examples
from condvm.solvers.streaming import Stream
from condvm.solvers.targets import Targets
from condvm.solvers.voting import pair_outputs, winners


@dataclass(frozen=True, eq=False)
class VoteCalibration:
    """One slope for negative outputs and one for positive; the vote's winner is the likeliest."""

    slopes: Array

    def probabilities(self, outputs: Array, n_classes: int) -> Array:
        outputs = pair_outputs(outputs, n_classes)
        probability = couple(outputs * self.slopes[(outputs > 0).astype(np.intp)], n_classes)
        rows, winner = np.arange(len(outputs)), winners(outputs, n_classes)
        # In the few rows where odds and votes disagree, the two classes change places.
        likeliest = probability.argmax(axis=1)
        top = probability[rows, likeliest]
        probability[rows, likeliest] = probability[rows, winner]
        probability[rows, winner] = np.nextafter(top, 1)
        return probability


def upgraded_attributes(fitted: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's fitted attributes under today's names."""
    if "probability_slopes_" in fitted:
        slopes = fitted.pop("probability_slopes_")
        fitted["calibration_"] = None if slopes is None else VoteCalibration(slopes)
    return fitted


def upgraded_stream(state: dict[str, Any]) -> Stream:
    """Rebuild a stream's summary, from today's fields or the earlier ones."""
    if "clearances" not in state:
        return Stream(**state)
    rows = Examples.joined(state["parts"])
    scale = 1.0 if rows.has_classes else Targets(rows.y, rows.weight).scale
    return Stream(state["parts"], state["clearances"], scale, seen=state["seen"])
