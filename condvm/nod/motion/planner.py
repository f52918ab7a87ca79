"""Decide whether a phrase gets a nod, and draw that nod from the laws."""

import math
import zlib
from dataclasses import dataclass, field

import numpy as np

from condvm.arrays import Array
from condvm.nod.motion.head import SLOWEST, Nod, Robot, check_range
from condvm.nod.motion.laws import Laws
from condvm.nod.phrases.classes import Phrase
from condvm.nod.phrases.interjections import nod_class

#: Draws for one nod. If the robot can play none of them, the first is shrunk to fit.
CANDIDATES = 32
#: A backchannel's nod starts this long after the phrase does, and a phrase end's this long before
#: the phrase is over, in seconds. AMI's labelled nods gather there in its training and dev splits.
BC_DELAY, KG_LEAD = 0.2, 0.3


@dataclass(frozen=True)
class Style:
    """All that shapes the motion besides the speech.

    Parameters
    ----------
    robot : Robot, default Robot()
        The limits, which no frame exceeds.
    laws : Laws, default Laws.default()
    intensity : float, default 1
        A factor on every amplitude; 0 keeps the head still.
    seed : int, default 0
        The same seed and speech give the same motion.
    fixed : bool, default False
        The paper's baseline: one and the same nod at every chance.

    Examples
    --------
    >>> Style(Robot(max_down=12), intensity=0.8).robot.max_down
    12
    """

    robot: Robot = field(default_factory=Robot)
    laws: Laws = field(default_factory=Laws.default)
    intensity: float = 1.0
    seed: int = 0
    fixed: bool = False

    def __post_init__(self) -> None:
        check_range("intensity", self.intensity, 0, 10)
        check_range("seed", self.seed, 0)


def draw_frequencies(
    laws: Laws, label: str, multiple: bool, rhythm: float, rng: np.random.Generator
) -> Array:
    """Draw candidates: normal around the regression for a `bc` with a rhythm, else gamma."""
    mean = laws.mean_frequency(label, multiple)
    if label == "bc" and math.isfinite(rhythm):
        mean += laws.rhythm_slope * (rhythm - laws.rhythm_mean)
        return rng.normal(mean, laws.rhythm_noise, CANDIDATES)
    return rng.gamma(laws.frequency_shape, mean / laws.frequency_shape, CANDIDATES)


def draw_amplitudes(laws: Laws, frequency: Array, rng: np.random.Generator) -> Array:
    """Draw from the gamma law whose mean is linear, and rate proportional, in the frequency."""
    rate = laws.amplitude_rate * frequency
    return rng.gamma(laws.mean_amplitude(frequency) * rate, 1 / rate)


class Planner:
    """Turns phrases, in the order spoken, into nods."""

    def __init__(self, style: Style) -> None:
        self.style = style
        self._started = False

    def plan(self, phrase: Phrase, rhythm: float = math.nan) -> Nod | None:
        """Return the phrase's nod, if it gets one. `rhythm` is its speech power's frequency."""
        style, laws, label = self.style, self.style.laws, nod_class(phrase)
        if label == "o" or not style.intensity:
            return None
        # The phrase is part of the seed, so that sentences generated one by one differ.
        key = zlib.crc32(f"{phrase.end:.2f} {phrase.text}".encode())
        rng = np.random.default_rng([style.seed, key])
        if style.fixed:
            cycles, drawn = 1, np.array([laws.kg_single])
        elif self._takes_chance(getattr(laws, f"{label}_probability"), rng):
            multiple = rng.random() < laws.multiple_share
            cycles = 2 + int(rng.poisson(laws.extra_cycles)) if multiple else 1
            drawn = draw_frequencies(laws, label, multiple, rhythm, rng)
        else:
            return None
        frequency = drawn.clip(SLOWEST, style.robot.max_frequency)
        if style.fixed:
            amplitude = style.intensity * laws.mean_amplitude(frequency)
        else:
            amplitude = style.intensity * draw_amplitudes(laws, frequency, rng)
        reach = style.robot.reach(frequency)
        chosen = ((frequency == drawn) & (amplitude <= reach)).argmax()
        if label == "bc":
            start = min(phrase.start + BC_DELAY, phrase.end)
        else:
            start = max(phrase.end - KG_LEAD, phrase.start)
        size = float(min(amplitude[chosen], reach[chosen]))
        return Nod(start, float(frequency[chosen]), size, cycles, label, rhythm)

    def _takes_chance(self, probability: float, rng: np.random.Generator) -> bool:
        # The first chance is always taken, or a single sentence would often leave the head still.
        taken = rng.random() < probability or (probability > 0 and not self._started)
        self._started |= taken
        return taken
