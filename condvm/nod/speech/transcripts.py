"""Read timed transcripts: SubRip, WebVTT, and tables with a start, an end and a text."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from condvm.arrays import Array
from condvm.io.cells import folded
from condvm.io.opening import opened
from condvm.io.paths import FilePath
from condvm.io.tables import Table, read_table
from condvm.nod.phrases.classes import Cue, checked, in_succession
from condvm.nod.speech.subtitles import by_speaker, parse, spoken, unrolled

SUBTITLES = {".srt", ".vtt"}
TABLES = {".tsv", ".csv", ".tab", ".txt", ".parquet", ".xlsx"}
#: The names under which each column is found, as `find_column` compares them.
COLUMNS = {
    "start": ("start", "start time", "start (s)", "begin", "onset", "tmin"),
    "end": ("end", "end time", "end (s)", "stop", "tmax"),
    "text": ("text", "word", "words", "phrase", "utterance", "transcript"),
    "label": ("label", "tag", "class"),
    "speaker": ("speaker", "speaker id", "speaker name"),
    "recording": ("meeting", "recording", "dialogue", "conversation"),
}
#: The seconds that a character takes to say. A typical row slower than the second figure is
#: not in seconds.
USUAL_SPEECH, SLOWEST_SPEECH = 0.07, 5.0
#: Milliseconds a character. Times outside this range count hundredths, frames or samples.
MILLISECOND_PACE = (20, 800)
#: Of fewer rows, the typical one may be a short word that is shown for long.
FEW_ROWS = 10
#: A day of subtitles takes a few megabytes.
MAX_CHARACTERS = 2**26

_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")


def is_transcript(path: FilePath) -> bool:
    """Say whether `path` is named as a transcript is, compressed or not."""
    return _suffix(path) in SUBTITLES | TABLES


def read_transcript(path: FilePath) -> dict[str, list[Cue]]:
    """Read what each speaker says, and when.

    Markup, sound effects and the repeats of rolling captions are left out, and a caption ends
    where the same voice's next one begins.

    Parameters
    ----------
    path : path
        Subtitles (.srt, .vtt), or a table with the columns ``start``, ``end`` and ``text``.

    Returns
    -------
    dict from str to list of Cue
        Each speaker's cues in order of time. The speaker is "" where none is named.

    Examples
    --------
    >>> from condvm.nod import example_speech
    >>> read_transcript(example_speech()[0])[""][0].text
    'Good morning.'
    """
    text, is_subtitles = _content(path), _suffix(path) in SUBTITLES
    if text is not None and not text.strip():
        return {}
    if is_subtitles:
        rows = list(by_speaker(_checked(parse((text or "").strip(), path), lambda _: str(path))))
    else:
        rows = list(_rows(path))
    tracks, first = defaultdict(list), dict[str, str]()
    for speaker, cue in sorted(rows, key=lambda row: row[1].start):
        if said := spoken(cue.text):
            tracks[first.setdefault(name_key(speaker), speaker)].append(cue._replace(text=said))
    if rows and not tracks:
        warnings.warn(f"{path} has times but no spoken text; the head stays still", stacklevel=2)
    return {
        name: in_succession(cue._replace(text=cue.text.replace("\n", " ")) for cue in cues)
        for name, cues in (unrolled(tracks) if is_subtitles else tracks).items()
    }


def find_column(table: Table, *names: str) -> str | None:
    """As `Table.find`, but for the marks between words: "end time" finds ``End_Time`` too."""

    def letters(name: str) -> str:
        return re.sub(r"[\W_]", "", folded(name))

    alike = ([name, *(n for n in table.names if letters(n) == letters(name))] for name in names)
    return table.find(*chain.from_iterable(alike))


def column(table: Table, role: str) -> str:
    """Return the name of the column that plays `role`."""
    return find_column(table, *COLUMNS[role]) or table.require(role)


def name_key(name: str) -> str:
    """Return what identifies a speaker: "Ann", "ANN" and "Ann." are one."""
    return folded(name).strip("[].:")


def names(table: Table, role: str) -> list[str]:
    """Return each row's speaker or recording as it was first spelled, or ""."""
    found, first = find_column(table, *COLUMNS[role]), dict[str, str]()
    return [
        first.setdefault(name_key(name), name)
        for name in (table.text(found) if found else [""] * len(table))
    ]


def seconds(table: Table, name: str) -> Array:
    """Return a column of plain numbers, or of clock times such as 01:02.5, as numbers."""
    clocks = [_CLOCK.fullmatch(cell) for cell in table.text(name)]
    if any(clocks):
        parts = [c.groups("0") if c else ("nan",) * 3 for c in clocks]
        times = np.char.replace(parts, ",", ".").astype(float) @ [3600, 60, 1]
    else:
        times = table.numbers(name)
    if np.isnan(times).any():
        row = int(np.isnan(times).argmax())
        raise ValueError(f"{table.where(row)}: {name} needs a time, not {table.text(name)[row]!r}")
    return times


def table_cues(table: Table) -> list[Cue]:
    """Return a cue for each row."""
    texts = table.text(column(table, "text"))
    starts, ends = (seconds(table, column(table, role)) for role in ("start", "end"))
    pace = (ends - starts) / [max(len(text), 1) for text in texts]
    if texts and (typical := np.median(pace)) > SLOWEST_SPEECH:
        least, most = MILLISECOND_PACE
        likely = least <= typical and (typical <= most or len(texts) < FEW_ROWS)
        if not likely or (starts % 1).any() or (ends % 1).any():
            raise ValueError(
                f"{table.source}: its times fit neither seconds nor whole milliseconds "
                f"({typical:.3g} to a character of text); convert them to seconds"
            )
        starts, ends = starts / 1000, ends / 1000  # Whisper's own TSV counts whole milliseconds.
    return _checked(list(map(Cue, texts, starts.tolist(), ends.tolist())), table.where)


def _checked(cues: Sequence[Cue], where: Callable[[int], str]) -> list[Cue]:
    """Refuse impossible times. A few cues that end before they start are slips, and are kept."""
    slips = [row for row, cue in enumerate(cues) if cue.end < cue.start]
    forgiven, sound = 2 * len(slips) <= len(cues), []
    for row, (text, start, end) in enumerate(cues):
        if forgiven and end < start:
            end = start + USUAL_SPEECH * len(text)
        try:
            sound.append(checked((text, start, end)))
        except ValueError as error:
            raise ValueError(f"{where(row)}: {error}") from None
    if slips:
        text, start, end = cues[slips[0]]
        more = f", and so do {len(slips) - 1} more" if slips[1:] else ""
        warnings.warn(
            f"{where(slips[0])}: {text[:40]!r} ends before it starts ({start:g} to {end:g} s)"
            f"{more}; it is given the time that it takes to say",
            stacklevel=3,
        )
    return sound


def _suffix(path: FilePath) -> str:
    return Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", str(path).lower())).suffix


def _content(path: FilePath) -> str | None:
    """Return a file's text, or None if it is a binary table."""
    with opened(path) as (kind, content):
        text = content.read(MAX_CHARACTERS) if kind == "text" else None
    if text and len(text) == MAX_CHARACTERS:
        raise ValueError(f"{path} is longer than {MAX_CHARACTERS:,} characters")
    return text


def _rows(path: FilePath) -> Iterable[tuple[str, Cue]]:
    table = read_table(path)
    if len(recordings := set(names(table, "recording"))) > 1:
        raise ValueError(f"{path} mixes {len(recordings)} recordings; give one at a time")
    return zip(names(table, "speaker"), table_cues(table), strict=True)
