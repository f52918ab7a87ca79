"""The probability laws of nodding: their parameters, their defaults and their file."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from numbers import Real
from typing import Any, Self

import numpy as np

from condvm.arrays import Array
from condvm.io.atomic import atomic_path
from condvm.io.paths import FilePath, open_binary
from condvm.nod.motion.head import check_range

FORMAT, VERSION = "condvm nod laws", 1
#: The line of mean amplitudes stops falling here, in degrees.
LEAST_AMPLITUDE = 0.5


def _law(default: float, origin: str, least: float = 1e-6, most: float = math.inf) -> Any:
    """Declare a parameter, with its default, the origin of that, and its range.

    "Printed" is in Liu, Ishi and Ishiguro. "Fitted" is by `fit_laws` on the pitch of three people
    in conversation (Meng-Chen Lee and Zhigang Deng, MIT licence).
    """
    return field(default=default, metadata={"origin": origin, "range": (least, most)})


@dataclass(frozen=True)
class Laws:
    """How often, how fast and how far a head nods. `Laws.default()` gives the shipped values.

    Attributes
    ----------
    kg_probability, bc_probability : float
        The chance that a phrase of that class gets a nod.
    multiple_share, extra_cycles : float
        The chance that a nod has several cycles; then two, plus a Poisson count of this mean.
    kg_single, kg_multiple, bc_single, bc_multiple : float
        Mean frequencies in hertz.
    frequency_shape : float
        The shape of the gamma law of frequency around its mean.
    amplitude_slope, amplitude_intercept, amplitude_rate : float
        At frequency f, amplitude in degrees is gamma with mean ``slope * f + intercept`` and rate
        ``amplitude_rate * f``: equations 2 and 3 of the paper.
    rhythm_slope, rhythm_mean, rhythm_noise : float
        Where a backchannel's speech power has the frequency r, the nod's is normal instead, with
        deviation `rhythm_noise` and its mean moved by ``rhythm_slope * (r - rhythm_mean)``.
    origins : dict
        Where each value came from.

    Examples
    --------
    >>> from dataclasses import replace
    >>> replace(Laws.default(), kg_probability=1.0).bc_probability
    0.842

    References
    ----------
    Liu, Ishi and Ishiguro, "Dialog utterance classification and nod generation for humanoid
    robot", section 4.
    """

    kg_probability: float = _law(0.482, "printed: the mean of 49.3% for k and 47.1% for g", 0, 1)
    bc_probability: float = _law(0.842, "printed", 0, 1)
    multiple_share: float = _law(1482 / (4199 + 1482), "printed: 1,482 of 5,681 nods", 0, 1)
    kg_single: float = _law(1.48, "printed")
    kg_multiple: float = _law(2.03, "printed")
    bc_single: float = _law(1.86, "printed")
    bc_multiple: float = _law(2.18, "printed")
    extra_cycles: float = _law(0.46, "fitted", 0, 100)
    frequency_shape: float = _law(4.14, "fitted")
    amplitude_slope: float = _law(-1.08, "fitted", -math.inf)
    amplitude_intercept: float = _law(8.95, "fitted", -math.inf)
    amplitude_rate: float = _law(0.26, "fitted")
    rhythm_slope: float = _law(0.5, "assumed: the paper gives only its positive sign", -math.inf)
    rhythm_mean: float = _law(3.5, "assumed")
    rhythm_noise: float = _law(0.5, "assumed", 0)
    origins: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        for law in _LAWS:
            value = getattr(self, law.name)
            if not (isinstance(value, Real) and math.isfinite(value)):
                raise ValueError(f"{law.name} must be a finite number, not {value!r}")
            check_range(law.name, float(value), *law.metadata["range"])

    @classmethod
    def default(cls) -> Self:
        """Return the shipped laws.

        Returns
        -------
        Laws
        """
        return cls(origins={name: origin for name, (_, origin) in DEFAULTS.items()})

    def mean_frequency(self, label: str, multiple: bool) -> float:
        """Return the mean frequency of one kind of nod.

        Parameters
        ----------
        label : {"kg", "bc"}
        multiple : bool
            Whether the nod has several cycles.

        Returns
        -------
        float
            Hertz.
        """
        return getattr(self, mean_name(label, multiple))

    def mean_amplitude(self, frequency: Array | float) -> Array:
        """Return the mean amplitude of nods of a frequency.

        Parameters
        ----------
        frequency : float or ndarray
            Hertz.

        Returns
        -------
        ndarray
            Degrees, in the shape of `frequency`.
        """
        line = self.amplitude_slope * frequency + self.amplitude_intercept
        return np.maximum(line, LEAST_AMPLITUDE)

    def save(self, path: FilePath) -> None:
        """Write the laws as JSON, which may be edited.

        Parameters
        ----------
        path : path
        """
        record = {"format": FORMAT, "version": VERSION, **asdict(self)}
        with atomic_path(path) as scratch:
            scratch.write_text(json.dumps(record, indent=1) + "\n")

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read what `save` wrote.

        Parameters
        ----------
        path : path

        Returns
        -------
        Laws
        """
        try:
            with open_binary(path) as file:
                record = json.load(file)
            if not isinstance(record, dict) or record.pop("format", None) != FORMAT:
                raise ValueError(f'it lacks "format": "{FORMAT}"')
            if (version := record.pop("version", VERSION)) not in range(1, VERSION + 1):
                raise ValueError(
                    f"its version is {version!r}, not {VERSION}; it may be from a later release"
                )
            if unknown := sorted(record.keys() - {*DEFAULTS, "origins"}):
                raise ValueError(f"there is no law named {', '.join(unknown)}")
            if absent := sorted(DEFAULTS.keys() - record.keys()):
                raise ValueError(f"it lacks {', '.join(absent)}")
            return cls(**record)
        except json.JSONDecodeError as error:
            raise ValueError(f"cannot read {path} as nod laws: it is not JSON ({error})") from None
        except ValueError as error:
            raise ValueError(f"cannot read {path} as nod laws: {error}") from None


_LAWS = [law for law in fields(Laws) if law.metadata]
#: Each parameter's default, with its origin.
DEFAULTS = {law.name: (law.default, law.metadata["origin"]) for law in _LAWS}


def mean_name(label: str, multiple: bool) -> str:
    """Return the name of the parameter that is the mean frequency of such nods."""
    return f"{label}_{'multiple' if multiple else 'single'}"
