"""Timed text, and the three classes of phrase that decide whether the head nods."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from condvm.arrays import Array

#: A clear phrase end (the turn is kept or given), a backchannel, and everything else.
CLASSES = ("kg", "bc", "o")
#: The ten dialogue tags, folded as in section 3 of Liu, Ishi and Ishiguro. Their list calls `su`
#: a backchannel too; here it marks reactions of surprise or interest, such as へえ.
TAGS = {
    **dict.fromkeys(("k", "g", "q", "kg"), "kg"),
    **dict.fromkeys(("bc", "su"), "bc"),
    **dict.fromkeys(("k2", "k3", "f", "f2", "dn", "o"), "o"),
}
#: The text of a cue, and of a word, for a short voiced sound in which no word was recognised.
HUM = "<hum>"
#: The punctuation that ends a sentence.
STOPS = (".", "?")
#: A day of speech makes 4.3 million frames. Later times are mostly in another unit.
MAX_SECONDS = 86_400.0


class Cue(NamedTuple):
    """A word, a subtitle or a whole utterance, with its time.

    Attributes
    ----------
    text : str
    start, end : float
        Seconds.

    Examples
    --------
    >>> Cue("Mm-hmm.", 4.0, 4.4).end
    4.4
    """

    text: str
    start: float
    end: float


class Word(NamedTuple):
    """One token, in lower case."""

    text: str
    start: float
    end: float
    kind: str = ""  #: Its rough part of speech.
    #: What follows it: one of ``. ? , …``, or "" for nothing. None in text without punctuation.
    punctuation: str | None = None
    written: str = ""  #: As it stood in the text, with the punctuation and space after it.


class Phrase(NamedTuple):
    """A run of words with its class.

    Attributes
    ----------
    words : sequence of Word
        Each has a `text` in lower case, a `start` and an `end`.
    label : {"kg", "bc", "o"}
    """

    words: Sequence[Word]
    label: str

    @property
    def start(self) -> float:
        """The first word's start, in seconds."""
        return self.words[0].start

    @property
    def end(self) -> float:
        """The last word's end, in seconds."""
        return self.words[-1].end

    @property
    def text(self) -> str:
        """The words as the classifier reads them, in lower case, without punctuation."""
        return " ".join(word.text for word in self.words)

    @property
    def written(self) -> str:
        """The words as they stood in the transcript."""
        return "".join(word.written or f"{word.text} " for word in self.words).strip()


class Track(list[Phrase]):
    """One speaker's phrases in the order spoken, and the name of the `recording` they are from."""

    def __init__(self, phrases: Iterable[Phrase], recording: str) -> None:
        super().__init__(phrases)
        self.recording = recording


def company(track: Sequence[Phrase], tracks: Iterable[Sequence[Phrase]]) -> list[Word]:
    """Return the words of the other speakers in the recording of `track`."""
    if not isinstance(track, Track):
        return []
    others = (t for t in tracks if t is not track and getattr(t, "recording", 0) == track.recording)
    return [word for other in others for phrase in other for word in phrase.words]


def fold_tag(tag: str) -> str:
    """Return the class of a dialogue tag; the classes themselves are accepted too.

    Examples
    --------
    >>> [fold_tag(tag) for tag in ("q", "bc", "f")]
    ['kg', 'bc', 'o']
    """
    try:
        return TAGS[str(tag).strip().lower()]
    except KeyError:
        raise ValueError(f"{tag!r} is not a dialogue tag; use one of {', '.join(TAGS)}") from None


def checked(cue: Sequence, latest: float = MAX_SECONDS) -> Cue:
    """Return ``(text, start, end)`` as a cue, once its times make sense."""
    text, start, end = cue[0], float(cue[1]), float(cue[2])
    if not isinstance(text, str):
        raise ValueError(f"a cue is (text, start, end), but {text!r} is not text")
    if not 0 <= start <= end < latest:
        raise ValueError(
            f"{text[:40]!r} runs from {start:g} to {end:g}; times must be seconds, "
            f"with 0 <= start <= end < {latest:.0f}"
        )
    return Cue(text, start, end)


def in_succession(cues: Iterable[Cue]) -> list[Cue]:
    """Return one voice's cues in order, each over where the next begins.

    Captions often stay up for longer. A cue that lies wholly inside another is someone else's.
    """
    ordered = sorted(cues, key=lambda cue: cue.start)
    return [
        cue._replace(end=after.start) if cue.start < after.start < cue.end <= after.end else cue
        for cue, after in zip(ordered, ordered[1:] + ordered[-1:], strict=True)
    ]


def timings(
    spans: Sequence[Cue] | Sequence[Phrase], others: Sequence[Cue] | Sequence[Word] = ()
) -> Array:
    """Return the timing of one speaker's phrases, for `PhraseClassifier.predict`.

    Parameters
    ----------
    spans : sequence of Cue or of phrases
        One speaker's phrases, in the order spoken.
    others : sequence of Cue, optional
        All that the other speakers say, as words or in longer pieces, in any order.

    Returns
    -------
    ndarray of shape (phrases, 3), or (phrases, 8) with `others`
        The duration, the pause before and the pause after, in seconds. Then the number of the
        others' words in five periods: from 6 s before the phrase, from 2 s before it, during it,
        until 2 s after it, and until 6 s after it.

    Examples
    --------
    >>> timings([Cue("so", 0.0, 0.5), Cue("yes", 1.5, 1.75)])
    array([[0.5 ,  inf, 1.  ],
           [0.25, 1.  ,  inf]])
    """
    starts, ends = _bounds(spans)
    pauses = (np.append(starts, np.inf) - np.append(-np.inf, ends)).clip(0)
    columns = [ends - starts, pauses[:-1], pauses[1:]]
    if len(others):
        counts = np.array([max(len(cue.text.split()), 1) for cue in others])
        first, last = _bounds(others).repeat(counts, axis=1)
        place = np.arange(len(first)) - (counts.cumsum() - counts).repeat(counts)
        onsets = np.sort(first + (last - first) * place / counts.repeat(counts))
        # A word that began just before the phrase is still heard during it.
        edges = [starts - 6, starts - 2, starts - 0.3, ends, ends + 2, ends + 6]
        columns += list(np.diff(onsets.searchsorted(edges), axis=0))
    return np.column_stack(columns)


def _bounds(spans: Sequence[Cue] | Sequence[Word] | Sequence[Phrase]) -> Array:
    return np.array([(span.start, span.end) for span in spans]).reshape(-1, 2).T
