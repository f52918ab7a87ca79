"""Find and measure nods in a recording of head pitch: section 4.1 of the paper."""

from collections.abc import Sequence

import numpy as np
import scipy  # Its submodules load on first use, which a transcript never comes to.
from numpy.typing import ArrayLike

from condvm.arrays import Array
from condvm.nod.motion.head import FASTEST, SLOWEST, Nod, check_range

#: A dip counts as a nod from this depth, in degrees, and if it takes at most this many seconds.
LEAST_DEPTH, LONGEST_DIP = 1.5, 1 / SLOWEST
#: Seconds of smoothing, so that a tracker's jitter does not end a stroke.
BLUR = 0.03
#: A stroke is over once its speed has fallen to this share of its peak.
STILL = 0.1
#: Dips are cycles of one nod if at most this many seconds part them and their lengths are alike.
LONGEST_JOIN, LIKENESS = 0.1, 1.5
#: Frames a second; the fastest nod needs more than two in each cycle.
LEAST_RATE = 2.5 * FASTEST


def detrend(pitch: Array, method: str = "ends") -> Array:
    """Remove the straight line that the body's slower movement adds to one nod.

    The paper's ``"regression"`` line also takes away part of a single nod. The line through the
    two ``"ends"`` does not, since a nod ends where it began.
    """
    if method == "regression":
        return scipy.signal.detrend(pitch)
    if method != "ends":
        raise ValueError(f"method must be 'ends' or 'regression', not {method!r}")
    return pitch - np.linspace(pitch[0], pitch[-1], len(pitch))


def dominant_frequency(values: Array, rate: float) -> float:
    """Return the frequency, between `SLOWEST` and `FASTEST`, at which the spectrum peaks.

    Over many cycles this is the peak of the Fourier transform. Over one, sine, cosine and mean
    are not orthogonal and that peak is misplaced, so all three are fitted by least squares.
    """
    if len(values) < 4 or not np.ptp(values):
        return np.nan
    lowest = np.clip(0.75 * rate / len(values), SLOWEST, FASTEST)
    frequencies, times = np.geomspace(lowest, FASTEST, 256), np.arange(len(values)) / rate
    power = scipy.signal.lombscargle(times, values, 2 * np.pi * frequencies, floating_mean=True)
    return float(frequencies[power.argmax()])


def measure_nods(
    pitch: ArrayLike, rate: float, spans: Sequence[Sequence] | None = None, method: str = "ends"
) -> list[Nod]:
    """Return the frequency, peak-to-peak amplitude and cycles of each nod in a recording.

    Parameters
    ----------
    pitch : array-like of shape (frames,)
        Degrees, positive when the chin goes down.
    rate : float
        Frames a second.
    spans : rows of ``(start, end)``, or of ``(start, end, label, rhythm)``, optional
        Labelled nods, in seconds from the first frame. Without them, quick dips count.
    method : {"ends", "regression"}, default "ends"
        The line that is removed as the body's sway: through a nod's two ends, or the paper's.

    Returns
    -------
    list of Nod

    Examples
    --------
    >>> pitch = 4 - 4 * np.cos(2 * np.pi * np.arange(31) / 30)
    >>> [nod] = measure_nods(pitch, 60, [(0, 0.5)])
    >>> round(nod.frequency, 1), round(nod.amplitude, 1)
    (2.0, 8.0)
    """
    angles = np.asarray(pitch, float)
    if angles.ndim != 1 or not np.isfinite(angles).all():
        raise ValueError("pitch must be one finite angle for each frame")
    check_range("the frames a second", rate, LEAST_RATE, 10_000)
    nods = []
    for start, end, *details in find_nods(angles, rate) if spans is None else spans:
        if not 0 <= start <= end - 3 / rate + 1e-9 or not end <= len(angles) / rate:
            raise ValueError(
                f"the nod from {start:g} to {end:g} s must span three frames or more, within "
                f"the recording's {len(angles) / rate:g} s"
            )
        motion = detrend(angles[round(start * rate) : round(end * rate) + 1], method)
        if np.isfinite(frequency := dominant_frequency(motion, rate)):
            cycles = max(round(frequency * (end - start)), 1)
            nods.append(Nod(start, frequency, float(np.ptp(motion)), cycles, *details))
    return nods


def find_nods(pitch: Array, rate: float) -> list[tuple[float, float]]:
    """Return the start and end, in seconds, of each quick dip or train of like dips."""
    if len(pitch) < 4:
        return []
    smooth = scipy.ndimage.gaussian_filter1d(pitch, BLUR * rate)
    speed, window = np.gradient(smooth), round(LONGEST_DIP * rate)
    nods: list[tuple[int, int]] = []
    previous = 0
    for bottom in scipy.signal.find_peaks(smooth, prominence=LEAST_DEPTH, wlen=window)[0]:
        down = _stroke(speed[max(bottom - window, 0) : bottom][::-1])
        up = _stroke(-speed[bottom + 1 : bottom + 1 + window])
        start, end = bottom - down, bottom + up
        shallow, deep = sorted(smooth[bottom] - smooth[[start, end]])
        is_quick = 1 / FASTEST < (down + up) / rate < LONGEST_DIP
        # A head that mostly stays down, or came from there, has changed its posture.
        if not is_quick or shallow < max(LEAST_DEPTH, deep / 3):
            continue
        alike = previous / LIKENESS < down + up < previous * LIKENESS
        if nods and alike and start - nods[-1][1] <= LONGEST_JOIN * rate:
            start = nods.pop()[0]
        nods.append((start, end))
        previous = down + up
    return [(start / rate, end / rate) for start, end in nods]


def _stroke(speed: Array) -> int:
    """Count the frames, away from a dip's bottom, until the movement has died down."""
    over = speed < STILL * np.maximum.accumulate(speed)
    over[:1] = False
    return int(over.argmax()) + 1 if over.any() else len(speed)
