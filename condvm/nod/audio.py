"""What the sound itself tells: its power, its rhythm, and hums that hold no word.

Samples are floats between -1 and 1, one channel, `RATE` to the second.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy  # Its submodules load on first use, which a transcript never comes to.
from numpy.lib.stride_tricks import sliding_window_view

from condvm.arrays import Array
from condvm.nod.motion.analysis import dominant_frequency
from condvm.nod.phrases.classes import HUM, Cue, Phrase

RATE = 16_000
#: Seconds from one measurement of power or voicing to the next.
HOP = 0.01
#: Digital silence is taken to have this level, in decibels below full scale.
FLOOR = -90.0
#: Sound stands out from this many decibels above the quietest moment near it.
CONTRAST = 15.0
#: A frame is voiced if it repeats itself this exactly at a pitch, in hertz, that voices have.
PERIODICITY, PITCHES = 0.8, (70, 450)
#: A hum has this many seconds of unbroken voice, lasts at most so long, and so far from any word.
SHORTEST_HUM, LONGEST_HUM, CLEARANCE = 0.12, 1.5, 0.4
#: Voiced sounds closer than this, in seconds, are syllables of one hum.
SYLLABLE_GAP = 0.3

_WINDOW = np.hanning(800)
_STEP = round(HOP * RATE)


def to_mono(samples: Array, rate: int) -> Array:
    """Return float or integer samples, of shape (n,) or (n, channels), as floats in one channel."""
    samples = np.asarray(samples)
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and not 0 < samples.shape[1] <= 32):
        raise ValueError(f"samples must have the shape (n,) or (n, channels), not {samples.shape}")
    if not 4000 <= rate <= 384_000 or rate != int(rate):
        raise ValueError(f"rate must be a whole number of 4,000 to 384,000 hertz, not {rate}")
    if samples.dtype.kind in "iu":
        half = 2.0 ** (8 * samples.itemsize - 1)
        samples = samples / half - (samples.dtype.kind == "u")
    if not np.isfinite(samples).all():
        raise ValueError("the samples hold NaN or infinity")
    return (samples.mean(axis=1) if samples.ndim == 2 else samples).astype(np.float32, copy=False)


def resample(samples: Array, rate: int) -> Array:
    """Return `samples` at `RATE`."""
    return scipy.signal.resample_poly(samples, RATE, int(rate))


def levels(samples: Array, rate: int = RATE) -> Array:
    """Return the power of each whole `HOP`, in decibels below full scale."""
    step = round(HOP * rate)
    power = samples[: len(samples) // step * step].reshape(-1, step).var(axis=1)
    return 10 * np.log10(power + 10 ** (FLOOR / 10))


def power_rhythm(samples: Array, start: float, end: float) -> float:
    """Return the frequency at which the speech power rises and falls.

    Parameters
    ----------
    samples : ndarray of shape (n,)
        Floats between -1 and 1, at 16 kHz.
    start, end : float
        The seconds between which to measure.

    Returns
    -------
    float
        Hertz, or NaN in silence.

    Examples
    --------
    >>> t = np.arange(16_000) / 16_000
    >>> round(power_rhythm(np.sin(2000 * t) * (2 + np.sin(2 * np.pi * 3 * t)) / 3, 0, 1), 1)
    3.0
    """
    part = samples[max(round((start - 0.05) * RATE), 0) : max(round((end + 0.05) * RATE), 0)]
    return dominant_frequency(10 ** (levels(part) / 20), 1 / HOP)


def phrase_rhythm(samples: Array, phrase: Phrase, origin: float = 0.0) -> float:
    """Return a backchannel's `power_rhythm`, where `samples` start at the time `origin`."""
    if phrase.label != "bc":
        return math.nan
    return power_rhythm(samples, phrase.start - origin, phrase.end - origin)


def voiced(samples: Array) -> Array:
    """Say for each `HOP` whether it is part of a held voice, by the autocorrelation of 50 ms."""
    shortest, longest = RATE // PITCHES[1], RATE // PITCHES[0]
    level = levels(samples)
    quietest = scipy.ndimage.minimum_filter1d(
        scipy.ndimage.uniform_filter1d(level, 5), round(6 / HOP)
    )
    loud = np.flatnonzero(level > quietest + CONTRAST)
    frames = sliding_window_view(np.pad(samples, len(_WINDOW) // 2), len(_WINDOW))[::_STEP]
    hertz = scipy.fft.rfftfreq(1024, 1 / RATE)
    taper = scipy.fft.irfft(np.abs(scipy.fft.rfft(_WINDOW, 1024)) ** 2)[:longest]
    found = np.zeros(len(level), bool)
    for rows in np.array_split(loud, len(loud) // 1000 + 1):
        spectrum = np.abs(scipy.fft.rfft(frames[rows] * _WINDOW, 1024)) ** 2 * (hertz >= PITCHES[0])
        # Closed lips pass little but the first harmonics, which tells a hum from a beep.
        low = spectrum[:, hertz < 1000].sum(axis=1) > spectrum[:, hertz >= 1000].sum(axis=1)
        low &= hertz[spectrum.argmax(axis=1)] < 700
        correlation = scipy.fft.irfft(spectrum * (hertz < 1000))[:, :longest] / taper
        # Low rumble also resembles itself, but only until its correlation first turns negative.
        turned = np.minimum.accumulate(correlation, axis=1) < 0
        repeats = (correlation * turned)[:, shortest:].max(axis=1)
        found[rows] = low & (repeats > PERIODICITY * correlation[:, 0])
    return scipy.ndimage.binary_opening(found, np.ones(round(SHORTEST_HUM / HOP)))


def find_hums(samples: Array, cues: Sequence[Cue]) -> list[Cue]:
    """Return the short voiced sounds that stand apart from all `cues`.

    Recognisers, and the voice detectors before them, drop "mm hmm": the commonest backchannel.
    """
    if len(samples) < SHORTEST_HUM * RATE:
        return []
    gap = round(SYLLABLE_GAP / HOP)
    voice = scipy.ndimage.binary_closing(np.pad(voiced(samples), gap), np.ones(gap))[gap:-gap]
    worded = np.zeros(len(voice), bool)
    for cue in cues:
        first = max(math.floor((cue.start - CLEARANCE) / HOP), 0)
        worded[first : math.ceil((cue.end + CLEARANCE) / HOP)] = True
    return [
        Cue(HUM, run.start * HOP, run.stop * HOP)
        for (run,) in scipy.ndimage.find_objects(scipy.ndimage.label(voice)[0])
        if (run.stop - run.start) * HOP <= LONGEST_HUM and not worded[run].any()
    ]
