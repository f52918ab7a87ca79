"""The shape of a nod, and a head that plays nods within a robot's limits.

Everywhere in this package, pitch is in degrees from rest and positive when the chin goes down.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from condvm.arrays import Array

#: Seconds between commands, as in the paper.
FRAME = 0.02
#: The sinusoid's phase at the start, as in the paper: it dips further than it rises.
PHASE = math.pi / 4
#: The share of a nod's peak-to-peak amplitude that lies below rest.
DEPTH = (1 + math.sin(PHASE)) / 2
#: The sinusoid starts and stops at speed. This average over five frames eases both ends, and
#: keeps every limit on angle and speed, since its weights are positive and sum to one.
EASING = np.array([1, 4, 6, 4, 1]) / 16
#: The seconds by which the easing lags.
LAG = 2 * FRAME
#: A nod slower or faster than this, in hertz, no longer reads as one.
SLOWEST, FASTEST = 0.5, 6.0
#: An interrupted head takes this many frames to return to rest.
RETURN = 15


class Nod(NamedTuple):
    """One nod: whole cycles of the paper's sinusoid.

    Attributes
    ----------
    start : float
        Seconds.
    frequency : float
        Hertz.
    amplitude : float
        Degrees, peak to peak.
    cycles : int, default 1
    label : str, default ""
        The class of its phrase.
    rhythm : float, default NaN
        The frequency of the speech power that went with it.

    Examples
    --------
    >>> Nod(start=1.0, frequency=2.0, amplitude=8.0, cycles=3).end
    2.5
    """

    start: float
    frequency: float
    amplitude: float
    cycles: int = 1
    label: str = ""
    rhythm: float = math.nan

    @property
    def end(self) -> float:
        """The time at which the head is at rest again."""
        return self.start + self.cycles / self.frequency


@dataclass(frozen=True)
class Robot:
    """The limits of a neck.

    Parameters
    ----------
    max_down, max_up : float, default 20 and 10
        Degrees from rest.
    max_speed : float, default 120
        Degrees a second.
    max_frequency : float, default 5
        The quickest nod, in hertz.

    Examples
    --------
    >>> print(Robot(max_speed=60).reach(2.0).round(1))
    9.3
    """

    max_down: float = 20.0
    max_up: float = 10.0
    max_speed: float = 120.0
    max_frequency: float = 5.0

    def __post_init__(self) -> None:
        check_range("max_down", self.max_down, 0.1, 90)
        check_range("max_up", self.max_up, 0, 90)
        check_range("max_speed", self.max_speed, 1)
        check_range("max_frequency", self.max_frequency, SLOWEST, FASTEST)

    def reach(self, frequency: Array) -> Array:
        """Return the largest amplitude that this neck can nod with.

        Parameters
        ----------
        frequency : float or ndarray
            Hertz.

        Returns
        -------
        ndarray
            Degrees, in the shape of `frequency`.
        """
        largest = np.minimum(self.max_down / DEPTH, self.max_speed / (np.pi * frequency))
        return largest * easing_gain(frequency)


def check_range(name: str, value: float, least: float, most: float = math.inf) -> None:
    """Refuse a setting that lies outside its range, or is NaN."""
    if not least <= value <= most:
        allowed = f"from {least:,g} to {most:,g}" if most < math.inf else f"at least {least:,g}"
        raise ValueError(f"{name} must be {allowed}, not {value:g}")


def easing_gain(frequency: Array | float) -> Array:
    """Return the factor by which the easing shrinks a sinusoid."""
    return np.cos(np.pi * frequency * FRAME) ** 4


def waveform(nod: Nod, times: Array) -> Array:
    """Return the paper's sinusoid at `times`: zero before the nod and after it."""
    turns = ((times - nod.start) * nod.frequency).clip(0, nod.cycles) % 1
    return nod.amplitude / 2 * (np.sin(PHASE) - np.sin(2 * np.pi * turns + PHASE))


class Head:
    """Takes nods and gives frames. Overlapping nods add up, and the sum is limited and eased.

    Examples
    --------
    >>> head = Head(Robot())
    >>> nod = head.add(Nod(start=0.1, frequency=2.0, amplitude=8.0))
    >>> pitch = head.drain()
    >>> print(pitch[0], pitch.max().round(1), pitch[-1])
    0.0 6.9 0.0
    """

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self.frames = 0
        self._targets: list[tuple[int, Array]] = []
        self._recent = np.zeros(len(EASING) - 1)

    @property
    def time(self) -> float:
        """The time of the next frame."""
        return self.frames * FRAME

    def add(self, nod: Nod) -> Nod:
        """Schedule `nod`, at once if its time has passed, and return it as it will be played."""
        if not (0 < nod.frequency <= FASTEST and math.isfinite(nod.end + nod.amplitude)):
            raise ValueError(f"a nod must be finite, and of at most {FASTEST} Hz: {nod}")
        nod = nod._replace(start=max(nod.start, self.time + LAG))
        first = max(int((nod.start - LAG) / FRAME), self.frames)
        times = np.arange(first, math.ceil((nod.end - LAG) / FRAME) + 1) * FRAME + LAG
        self._targets.append((first, waveform(nod, times) / easing_gain(nod.frequency)))
        return nod

    def pull(self, frames: int = 1) -> Array:
        """Return the pitch in each of the next `frames` frames."""
        if frames < 0:
            raise ValueError(f"cannot pull {frames} frames")
        target, begin, end = np.zeros(frames), self.frames, self.frames + frames
        for first, angles in self._targets:
            if first < end:
                part = angles[max(begin - first, 0) : end - first]
                target[max(first - begin, 0) :][: len(part)] += part
        self._targets = [pair for pair in self._targets if pair[0] + len(pair[1]) > end]
        target = target.clip(-self.robot.max_up, self.robot.max_down)
        limited = np.append(self._recent, self._follow(target.tolist()))
        self.frames, self._recent = end, limited[frames:].copy()
        return np.convolve(limited, EASING, "valid")[:frames]

    def drain(self, until: float = 0.0) -> Array:
        """Return the frames up to the time `until`, and on until the head has come to rest."""
        last = max((first + len(angles) for first, angles in self._targets), default=0)
        parts = [self.pull(max(max(last, math.ceil(until / FRAME)) - self.frames, 0))]
        while self._recent.any():
            parts.append(self.pull())
        return np.concatenate([*parts, self.pull(2)])

    def stop(self) -> None:
        """Drop all nods, and return to rest along half a cosine."""
        fade = (1 + np.cos(np.linspace(0, np.pi, RETURN))) / 2
        self._targets = [(self.frames, self._recent[-1] * fade)]

    def _follow(self, targets: list[float]) -> list[float]:
        """Move towards each target angle in turn, no faster than the robot may."""
        angle, step = float(self._recent[-1]), self.robot.max_speed * FRAME
        for index, target in enumerate(targets):
            if target != angle:
                angle = targets[index] = min(max(target, angle - step), angle + step)
        return targets
