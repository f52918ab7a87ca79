"""Read a user's own data: labelled phrases to train on, and head angles to fit the laws to."""

from collections import defaultdict

import numpy as np

from condvm.arrays import Array
from condvm.io.paths import FilePath
from condvm.io.tables import Table, read_table
from condvm.nod.phrases.classes import Cue, Phrase, Track, fold_tag
from condvm.nod.phrases.text import guess_language, split_words
from condvm.nod.speech.subtitles import spoken
from condvm.nod.speech.transcripts import COLUMNS, column, find_column, names, seconds, table_cues

#: Frames further apart than this, in seconds, leave a hole that no nod could be measured across.
LONGEST_DROPOUT = 0.25


def read_labelled(path: FilePath, language: str | None = None) -> tuple[list[Track], str]:
    """Read a table of labelled phrases, for `PhraseClassifier.fit`.

    Parameters
    ----------
    path : path
        One phrase to a row: ``text`` and ``label``, and if known ``start``, ``end``, ``speaker``
        and ``recording``. A label is a class or one of the ten dialogue tags.
    language : {"en", "ja"}, optional
        By default it is told from the script.

    Returns
    -------
    tracks : list of lists of Phrase
        Each speaker's phrases in each recording, in the order spoken.
    language : str

    Examples
    --------
    >>> classifier = PhraseClassifier.fit(*read_labelled("phrases.tsv"))  # doctest: +SKIP
    """
    table = read_table(path)
    texts, labels = table.text(column(table, "text")), _labels(table, column(table, "label"))
    timed = find_column(table, *COLUMNS["start"], *COLUMNS["end"])
    cues = table_cues(table) if timed else [Cue(text, 0.0, 0.0) for text in texts]
    language = language or guess_language(texts)
    keys = zip(names(table, "recording"), names(table, "speaker"), strict=True)
    tracks = defaultdict(list)
    for row, (key, cue, label) in enumerate(zip(keys, cues, labels, strict=True)):
        words = split_words([cue._replace(text=spoken(cue.text))], language)
        if not words:
            raise ValueError(f"{table.where(row)}: the phrase {cue.text!r} has no words")
        tracks[key].append(Phrase(words, label))
    return [Track(sorted(t, key=lambda p: p.start), key[0]) for key, t in tracks.items()], language


def read_pitch(
    path: FilePath, name: str = "pitch", rate: float | None = None
) -> tuple[Array, float, float]:
    """Return a table's column of angles, its frames a second, and the time of its first frame.

    Without `rate`, the table needs a column `time`, in seconds; uneven frames are evened out.
    """
    table = read_table(path)
    pitch = table.numbers(find_column(table, name, f"{name} (deg)") or name)
    if np.isnan(pitch).any():
        raise ValueError(f"{table.where(int(np.isnan(pitch).argmax()))}: the {name} is missing")
    if rate is not None:
        return pitch, rate, 0.0
    clock = find_column(table, "time", "time (s)", "timestamp", "t")
    if clock is None or len(pitch) < 2:
        raise ValueError(f"{path} needs a column named time, or its frame rate, and several rows")
    times = seconds(table, clock)
    steps = np.diff(times)
    if len(bad := np.flatnonzero((steps <= 0) | (steps > LONGEST_DROPOUT))):
        raise ValueError(
            f"{table.where(bad[0] + 1)}: the time goes from {times[bad[0]]:g} to "
            f"{times[bad[0] + 1]:g}; it must be in seconds, and rise by at most {LONGEST_DROPOUT}"
        )
    even = np.linspace(times[0], times[-1], len(times))
    return np.interp(even, times, pitch), 1 / steps.mean(), times[0]


def read_spans(path: FilePath, origin: float = 0.0) -> list[tuple[float, float, str, float]]:
    """Return labelled nods, for `measure_nods`: `start`, `end`, and if known `label`, `rhythm`."""
    table = read_table(path)
    starts, ends = (seconds(table, column(table, role)) - origin for role in ("start", "end"))
    label, rhythm = table.find(*COLUMNS["label"]), table.find("rhythm")
    labels = _labels(table, label) if label else [""] * len(table)
    rhythms = table.numbers(rhythm) if rhythm else np.full(len(table), np.nan)
    return list(zip(starts, ends, labels, rhythms, strict=True))


def _labels(table: Table, name: str) -> list[str]:
    labels = []
    for row, tag in enumerate(table.text(name)):
        try:
            labels.append(fold_tag(tag))
        except ValueError as error:
            raise ValueError(f"{table.where(row)}: {error}") from None
    return labels
