"""Look at head motion: a timeline, and a small animated head."""

import math
import re
import warnings

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from condvm.io.atomic import atomic_path, save_figure
from condvm.io.paths import FilePath
from condvm.nod.motion.head import FRAME
from condvm.nod.phrases.classes import CLASSES, Phrase
from condvm.nod.pipeline import Motion

COLOURS = {"kg": "#0072B2", "bc": "#D55E00", "o": "#999999"}
#: The seconds that an animation shows by default, and at most: its frames are all held in memory.
SHOWN, LONGEST = 60.0, 300.0
#: The animation's width and height in pixels. It is drawn at twice that, for smooth edges.
SIZE = 200
#: More phrases than this leave no room for their words.
MOST_PHRASES = 40
_JAPANESE_FONT = re.compile("CJK|Sans JP|Hiragino|Meiryo|Yu Gothic|MS Gothic|IPA.*Gothic|Takao")

Window = tuple[float, float]

# A face in profile, looking right, around the pivot at the top of the neck; y runs down.
_SKULL = [(8 + 88 * math.cos(a), -78 + 88 * math.sin(a)) for a in np.linspace(2.1, 6.15, 28)]
_FACE = [(94, -70), (114, -36), (95, -28), (96, -8), (88, 24), (70, 32), (28, 18)]


def plot_timeline(motion: Motion, ax: Axes | None = None, window: Window | None = None) -> Axes:
    """Draw the pitch against time, under the words and a row of bars for each class of phrase.

    Parameters
    ----------
    motion : Motion
    ax : matplotlib.axes.Axes, optional
    window : (float, float), optional
        The seconds to show; by default all. Words are shown if it holds up to 40 phrases.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> plot_timeline(generate("talk.srt"), window=(0, 20))  # doctest: +SKIP
    """
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(8, 3.4), layout="constrained")
    start, end = _checked(motion, window or (0, math.inf))
    ax.plot(motion.times, motion.pitch, color="black", linewidth=1)
    above = _draw_words(ax, [p for p in motion.phrases if start <= p.start < end], start, end)
    for row, label in enumerate(CLASSES):
        spans = [(p.start, p.end - p.start) for p in motion.phrases if p.label == label]
        top, across = 0.98 - above - 0.08 * row, ax.get_xaxis_transform()
        ax.broken_barh(
            spans, (top - 0.06, 0.06), transform=across, color=COLOURS[label], edgecolor="white"
        ).set_linewidth(0.5 if end - start < 300 else 0)
        ax.text(1.01, top - 0.03, label, transform=ax.transAxes, va="center")
    down, up = max(motion.pitch.max(), 1.0), min(motion.pitch.min(), 0.0)
    # The axis runs downwards, so that the curve dips as the head does.
    ax.set(xlim=(start, end), ylim=(1.08 * down, up - (0.3 + above) / (0.7 - above) * (down - up)))
    ax.set_yticks([tick for tick in ax.get_yticks() if up - 1 <= tick <= 1.08 * down])
    ax.set(xlabel="Time (s)", ylabel="Pitch (degrees down)")
    return ax


def _draw_words(ax: Axes, phrases: list[Phrase], start: float, end: float) -> float:
    """Write each phrase from its start, in three rows; return the share of the height taken."""
    if not 0 < len(phrases) <= MOST_PHRASES:
        return 0.0
    fonts, width = [*rcParams["font.family"]], 4.3  # The points that a letter takes.
    if any(letter >= "\u3000" for phrase in phrases for letter in phrase.written):
        japanese = sorted(filter(_JAPANESE_FONT.search, font_manager.get_font_names()))
        if not japanese:
            warnings.warn("to show the words, install a font such as Noto Sans CJK", stacklevel=3)
            return 0.0
        fonts, width = [*fonts, japanese[0]], 8
    letters = 72 * ax.bbox.width / ax.figure.dpi / width
    stops = [phrase.start for phrase in phrases[3:]] + [end] * 3
    for index, (phrase, stop) in enumerate(zip(phrases, stops, strict=False)):
        room, text = max(int(letters * (stop - phrase.start) / (end - start)), 1), phrase.written
        text = text if len(text) <= room else f"{text[: room - 1]}…"
        label = ax.text(phrase.start, 0.985 - 0.07 * (index % 3), text, size=8, family=fonts)
        label.set(transform=ax.get_xaxis_transform(), va="top", parse_math=False, clip_on=True)
    return 0.22


def save_timeline(motion: Motion, path: FilePath, window: Window | None = None) -> None:
    """Write the timeline as the image that the suffix of `path` names."""
    figure = Figure(figsize=(10, 3.4), dpi=150, layout="constrained")
    plot_timeline(motion, figure.subplots(), window)
    save_figure(figure, path)


def save_animation(motion: Motion, path: FilePath, window: Window | None = None) -> None:
    """Write a GIF of a head that plays `motion` in real time, without sound.

    Parameters
    ----------
    motion : Motion
    path : path
    window : (float, float), optional
        The seconds to show, at most 300; by default the first minute.

    Examples
    --------
    >>> save_animation(generate("talk.srt"), "head.gif", (0, 10))  # doctest: +SKIP
    """
    start, end = _checked(motion, window or (0, SHOWN))
    if end - start > LONGEST:
        raise ValueError(f"an animation shows at most {LONGEST:.0f} s, not {end - start:.0f}")
    labels = np.full(len(motion.pitch), "", "<U2")
    for phrase in motion.phrases:
        labels[round(phrase.start / FRAME) : round(phrase.end / FRAME)] = phrase.label
    heads: dict[float, Image.Image] = {}
    frames = []
    for frame in range(int(start / FRAME), math.ceil(end / FRAME), 2):
        pitch = round(float(motion.pitch[frame]) * 5) / 5
        if pitch not in heads:
            heads[pitch] = _draw_head(pitch)
        frames.append(heads[pitch].copy())
        ImageDraw.Draw(frames[-1]).text((6, 4), f"{frame * FRAME:.1f} s  {labels[frame]}", "black")
    with atomic_path(path) as scratch:
        first, *rest = frames
        first.save(scratch, "GIF", save_all=True, append_images=rest, duration=2000 * FRAME, loop=0)


def _draw_head(pitch: float) -> Image.Image:
    image = Image.new("L", (2 * SIZE, 2 * SIZE), "white")
    draw, turn = ImageDraw.Draw(image), np.exp(1j * math.radians(pitch))

    def placed(points: list) -> list[tuple[float, float]]:
        turned = np.array(points) @ [1, 1j] * turn + (185 + 235j)
        return list(zip(turned.real.tolist(), turned.imag.tolist(), strict=True))

    draw.rectangle((155, 215, 215, 330), 225, 0, 4)
    draw.rounded_rectangle((105, 305, 275, 460), 55, 150, 0, 4)
    draw.polygon(placed(_SKULL + _FACE), 235, 0, 4)
    draw.line(placed([(72, -6), (95, -10)]), 0, 4)
    (x, y), (ear_x, ear_y) = placed([(66, -72), (-4, -54)])
    draw.ellipse((x - 7, y - 7, x + 7, y + 7), 0)
    draw.ellipse((ear_x - 11, ear_y - 16, ear_x + 11, ear_y + 16), None, 0, 3)
    return image.reduce(2)


def _checked(motion: Motion, window: Window) -> Window:
    duration = motion.times[-1]
    if not 0 <= window[0] < min(window[1], duration):
        raise ValueError(f"the window {window} holds none of the motion's {duration:.2f} s")
    return window[0], min(window[1], duration)
