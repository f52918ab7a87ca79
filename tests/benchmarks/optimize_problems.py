"""Twenty small design studies on which the optimiser is reported. It was tuned on others.

A variable is a (low, high) pair, a range of integers, or a list of choices. A function returns its
objectives and then its constraints, each of which holds if it is at most 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import cos, exp, pi, sin, sqrt


@dataclass(frozen=True)
class Study:
    """`best` is the least value, or the greatest hypervolume below the point `reference`.

    It was found by SLSQP from many starts, or for two objectives on a fine grid.
    """

    group: str
    fun: Callable
    variables: list
    budget: int
    best: float
    noise: float = 0.0
    reference: tuple = ()

    @property
    def n_objectives(self):
        return len(self.reference) or 1

    @property
    def n_constraints(self):
        return len(self.fun(*(v[-1] for v in self.variables))) - self.n_objectives


def welded_beam(h, length, t, b):
    radius = sqrt(length**2 + (h + t) ** 2) / 2
    polar = 2 * sqrt(2) * h * length * (length**2 / 12 + (h + t) ** 2 / 4)
    direct, twist = 6000 / (sqrt(2) * h * length), 6000 * (14 + length / 2) * radius / polar
    shear = sqrt(direct**2 + direct * twist * length / radius + twist**2)
    buckling = 4.013 * 30e6 * t * b**3 / 6 / 196 * (1 - t / 28 * sqrt(30 / 48))
    cost = 1.10471 * h**2 * length + 0.04811 * t * b * (14 + length)
    return cost, shear / 13600 - 1, 16.8 / (b * t**2) - 1, h - b, 1 - buckling / 6000


def pressure_vessel(shell, head, r, length):
    cost = 0.6224 * shell * r * length + 1.7781 * head * r**2
    cost += shell**2 * (3.1661 * length + 19.84 * r)
    volume = pi * r**2 * (length + 4 * r / 3)
    return cost, 0.0193 * r - shell, 0.00954 * r - head, 1 - volume / 1296000


def three_bar_truss(a, b):
    stiffness = sqrt(2) * a**2 + 2 * a * b
    stresses = (sqrt(2) * a + b) / stiffness, b / stiffness, 1 / (a + sqrt(2) * b)
    return 100 * (2 * sqrt(2) * a + b), *(stress - 1 for stress in stresses)


def stepped_cantilever(*sides):
    return 0.0624 * sum(sides), np.dot([61, 37, 19, 7, 1], np.power(sides, -3.0)) - 1


def i_beam(h, b, web, flange):
    inner = h - 2 * flange
    inertia = web * inner**3 / 12 + b * flange**3 / 6 + b * flange * (h - flange) ** 2 / 2
    stress = 15000 * h / inertia + 15000 * b / (inner * web**3 + 2 * flange * b**3)
    return 5000 / inertia, (2 * b * flange + web * inner) / 300 - 1, stress / 16 - 1


def branin(x, y):
    valley = y - 5.1 * x**2 / (4 * pi**2) + 5 * x / pi - 6
    return (valley**2 + 10 * (1 - 1 / (8 * pi)) * cos(x) + 10,)


def hartmann(*x):
    if len(x) == 3:
        A = [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]
        P = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    else:
        A = [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
        P = [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    return (-np.dot([1, 1.2, 3, 3.2], exp(-(A * (x - np.divide(P, 1e4)) ** 2).sum(axis=1))),)


def ackley(*x):
    x = np.array(x)
    return (20 + np.e - 20 * exp(-0.2 * sqrt((x**2).mean())) - exp(cos(2 * pi * x).mean()),)


def zakharov(*x):
    weighted = np.dot(np.arange(1, len(x) + 1), x) / 2
    return (np.dot(x, x) + weighted**2 + weighted**4,)


def concrete_beam(steel, width, depth):
    strength = steel * depth - 7.375 * steel**2 / width
    return 29.4 * steel + 0.6 * width * depth, depth / width - 4, 1 - strength / 180


#: Density (kg/m³), Young's modulus and allowed stress (Pa), and price for a kilogram.
MATERIALS = {
    "steel": (7850, 210e9, 250e6, 1.0),
    "aluminium": (2700, 70e9, 200e6, 3.0),
    "titanium": (4500, 110e9, 800e6, 20.0),
    "magnesium": (1800, 45e9, 130e6, 5.0),
}


def tube(material, diameter, wall):
    """A cantilever of 1 m under 2 kN, which pays for its material and for its mass."""
    density, modulus, allowed, price = MATERIALS[material]
    inner = diameter - 2 * wall
    area, inertia = pi * (diameter**2 - inner**2) / 4, pi * (diameter**4 - inner**4) / 64
    stress, sag = 1000 * diameter / inertia, 2000 / (3 * modulus * inertia)
    return density * area * (price + 8), stress / allowed - 1, sag / 0.01 - 1


def two_functions(first, second, x, y):
    """Each category picks one of three classic functions, and the two are added."""
    terms = {
        "rosenbrock": (100 * (y - x**2) ** 2 + (x - 1) ** 2) / 300,
        "camel": ((4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + 4 * (y**2 - 1) * y**2) / 10,
        "beale": sum((c - x + x * y**k) ** 2 for k, c in enumerate((1.5, 2.25, 2.625), 1)) / 50,
    }
    return (terms[first] + terms[second],)


#: Levels whose names and order say nothing of their values.
LEVELS = {"a": 0.35, "b": 0.257, "c": 0.477, "d": 0.312, "e": 0.657}
OTHER_LEVELS = {"a": 0.15, "b": 0.657, "c": 0.512, "d": 0.741}


def hartmann_levels(first, second, *x):
    return hartmann(*x, LEVELS[first], OTHER_LEVELS[second])


def branin_currin(x, y):
    ratio = np.polyval([2300, 1900, 2092, 60], x) / np.polyval([100, 500, 4, 20], x)
    return *branin(15 * x - 5, 15 * y), (1 - exp(-0.5 / max(y, 1e-9))) * ratio


def four_bar_truss(a, b, c, d):
    volume = 200 * (2 * a + sqrt(2) * b + sqrt(c) + d)
    return volume, 0.01 * (2 / a + 2 * sqrt(2) / b - 2 * sqrt(2) / c + 2 / d)


def two_bar_truss(a, b, y):
    long, short = sqrt(16 + y**2), sqrt(1 + y**2)
    stress = max(20 * long / (y * a), 80 * short / (y * b))
    return a * long + b * short, stress, stress / 1e5 - 1


def zdt3(first, *others):
    g = 1 + 9 * np.mean(others)
    return first, g - sqrt(first * g) - first * sin(10 * pi * first)


def srinivas(x, y):
    objectives = 2 + (x - 2) ** 2 + (y - 1) ** 2, 9 * x - (y - 1) ** 2
    return *objectives, x**2 + y**2 - 225, x - 3 * y + 10


UNIT, VESSEL = (0.0, 1.0), [(10.0, 100.0), (10.0, 200.0)]
PLATES = [k / 16 for k in range(1, 33)]
BARS = [6.0, 6.16, 6.32, 6.6, 7.0, 7.11, 7.2, 7.8, 7.9, 8.0, 8.4]
WALLS = [0.001, 0.0015, 0.002, 0.003, 0.004, 0.006]
TERMS = ["rosenbrock", "camel", "beale"]

STUDIES = {
    "welded beam": Study(
        "constrained", welded_beam, [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)], 40, 1.7248523
    ),
    "pressure vessel": Study(
        "constrained", pressure_vessel, [(0.0625, 2)] * 2 + VESSEL, 40, 5885.3328
    ),
    "three-bar truss": Study("constrained", three_bar_truss, [(0.01, 1)] * 2, 30, 263.895843),
    "stepped cantilever": Study("constrained", stepped_cantilever, [(1, 20)] * 5, 50, 1.33995636),
    "I-beam": Study(
        "constrained", i_beam, [(10, 80), (10, 50), (0.9, 5), (0.9, 5)], 40, 0.0130741189
    ),
    "Branin, σ = 2": Study("noisy", branin, [(-5, 10), (0, 15)], 40, 0.39788736, noise=2),
    "Hartmann-3, σ = 0.1": Study("noisy", hartmann, [UNIT] * 3, 40, -3.86277979, noise=0.1),
    "Hartmann-6, σ = 0.2": Study("noisy", hartmann, [UNIT] * 6, 80, -3.32236801, noise=0.2),
    "Ackley-4, σ = 0.5": Study("noisy", ackley, [(-5, 10)] * 4, 60, 0, noise=0.5),
    "Zakharov-3, σ = 1": Study("noisy", zakharov, [(-2, 4)] * 3, 50, 0, noise=1),
    "vessel of stock plates": Study(
        "mixed", pressure_vessel, [PLATES, PLATES, *VESSEL], 40, 6059.7143
    ),
    "concrete beam": Study("mixed", concrete_beam, [BARS, range(5, 21), (20, 40)], 30, 362.014737),
    "tube of four metals": Study(
        "mixed", tube, [list(MATERIALS), (0.03, 0.1), WALLS], 40, 26.0667729
    ),
    "two of three functions": Study(
        "mixed", two_functions, [TERMS] * 2 + [(-2, 2)] * 2, 40, -0.20632569
    ),
    "Hartmann-6 with levels": Study(
        "mixed", hartmann_levels, [list(LEVELS), list(OTHER_LEVELS), *[UNIT] * 4], 50, -3.32235984
    ),
    "Branin-Currin": Study(
        "two objectives", branin_currin, [UNIT] * 2, 30, 59.38, reference=(18, 6)
    ),
    "four-bar truss": Study(
        "two objectives",
        four_bar_truss,
        [(1, 3), (2**0.5, 3), (2**0.5, 3), (1, 3)],
        40,
        55.03,
        reference=(3050, 0.044),
    ),
    "two-bar truss": Study(
        "two objectives",
        two_bar_truss,
        [(1e-4, 0.01)] * 2 + [(1, 3)],
        40,
        5064,
        reference=(0.06, 1.1e5),
    ),
    "ZDT3": Study("two objectives", zdt3, [UNIT] * 4, 40, 1.4417, reference=(1.1, 1.2)),
    "Srinivas": Study("two objectives", srinivas, [(-20, 20)] * 2, 30, 35480, reference=(245, 25)),
}
