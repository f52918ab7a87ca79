"""Nods while the speech is still going on: push words or sound, and pull frames."""

import math
import threading
from collections.abc import Callable, Sequence

import numpy as np

from condvm.arrays import Array
from condvm.nod.audio import to_mono
from condvm.nod.motion.head import FRAME, Head, Nod
from condvm.nod.motion.planner import Planner, Style
from condvm.nod.phrases.classes import Cue, Phrase, Word, checked
from condvm.nod.phrases.classifier import PhraseClassifier
from condvm.nod.phrases.features import AHEAD, SILENCE
from condvm.nod.phrases.text import LONGEST_SENTENCE, split_words, words_of
from condvm.nod.speech.listener import Listener
from condvm.nod.speech.recognition import Recogniser

#: A nod that would start later than this, in seconds, would answer something else; it is dropped.
STALE = 3.0
#: From a phrase to the frequency of its speech power.
Rhythm = Callable[[Phrase], float]


class NodStream:
    """A head that follows one speaker live. One thread may push while another pulls.

    The stream's clock starts at 0, and each frame pulled moves it on by 20 ms. Words are timed on
    that clock. Pushed ahead of it, as a speech synthesiser can, they give the same motion as
    `generate`. Pushed behind it, their nods start as soon as the phrase is known to be over.

    Parameters
    ----------
    classifier : PhraseClassifier, "en" or "ja", default "en"
    style : Style, optional
    patience : float, default 0.7
        Seconds without a new word after which the speaker is taken to have stopped.
    recogniser : callable, optional
        For `push_audio`; by default `Whisper()`.
    on_phrase : callable, optional
        Called with each finished phrase, and with its nod or None.

    Examples
    --------
    >>> stream = NodStream("en", Style(fixed=True))
    >>> stream.push("that would work", 0.0, 0.9)
    >>> stream.flush()
    >>> pitch = stream.pull(100)
    >>> print(pitch.max() > 3, pitch[-1])
    True 0.0
    """

    def __init__(
        self,
        classifier: PhraseClassifier | str = "en",
        style: Style | None = None,
        *,
        patience: float = 0.7,
        recogniser: Recogniser | None = None,
        on_phrase: Callable[[Phrase, Nod | None], object] | None = None,
    ) -> None:
        if not patience > 0:
            raise ValueError(f"patience must be a positive number of seconds, not {patience}")
        if isinstance(classifier, str):
            classifier = PhraseClassifier.pretrained(classifier)
        self.classifier, self.patience, self.on_phrase = classifier, patience, on_phrase
        style = style or Style()
        self._planner, self._head = Planner(style), Head(style.robot)
        self._recogniser, self._lock = recogniser, threading.RLock()
        self._listener: Listener | None
        self._forget()
        # The first real phrase should not wait for dictionaries to be built.
        for timing in (None, [[0, 0, 0]]):
            classifier.label([words_of("a", classifier.language)], timing)
        classifier.segmenter.cut(words_of("a a", classifier.language))

    @property
    def time(self) -> float:
        """The time of the next frame, in seconds."""
        return self._head.time

    def push(self, text: str, start: float, end: float) -> None:
        """Add a word, or several, in the order spoken.

        Parameters
        ----------
        text : str
        start, end : float
            Seconds on the stream's clock.
        """
        cue = checked((text, start, end), latest=math.inf)
        with self._lock:
            if cue.start < self._latest:
                raise ValueError(
                    f"{text!r} starts at {start:g} s, but words up to {self._latest:g} s have been "
                    "pushed; push them in order, timed on the stream's clock"
                )
            self._add([cue])

    def push_audio(self, samples: Array, rate: int = 16_000) -> None:
        """Add the next piece of sound.

        The sound starts at the clock's time when the first piece is pushed. When a pause ends an
        utterance, this call recognises it, so make it from another thread than `pull`.

        Parameters
        ----------
        samples : ndarray of shape (n,) or (n, channels)
            Floats between -1 and 1, or integers.
        rate : int, default 16000
            Samples a second.
        """
        samples = to_mono(samples, rate)
        with self._lock:
            language = self.classifier.language
            listener = self._listener or Listener(language, self._recogniser, rate, self.time)
            self._listener = listener
        for utterance in listener.hear(samples, rate):
            self._answer(listener, *utterance)

    def flush(self) -> None:
        """Say that the speaker has stopped, so that the last phrase need not wait."""
        if listener := self._listener:
            self._answer(listener, *listener.finish())
        with self._lock:
            self._judge(len(self._words))

    def interrupt(self) -> None:
        """Say that the speaker was cut off: drop all that was pushed ahead, and ease to rest.

        New words may then be pushed from the clock's present time on, and new sound starts there.
        """
        with self._lock:
            self._head.stop()
            self._forget()

    def pull(self, frames: int = 1) -> Array:
        """Move the clock on, and return the pitch.

        Parameters
        ----------
        frames : int, default 1

        Returns
        -------
        ndarray of shape (frames,)
            Degrees from rest, positive when the chin goes down.
        """
        with self._lock:
            waiting = (self._deadline - self.time) / FRAME
            if not waiting < frames:
                return self._head.pull(frames)
            before = self._head.pull(max(math.ceil(waiting), 0))
            self._judge(len(self._words))
            return np.append(before, self._head.pull(frames - len(before)))

    def finish(self) -> Array:
        """Flush, and return the frames that are left until the head is at rest.

        Returns
        -------
        ndarray of shape (frames,)
        """
        self.flush()
        with self._lock:
            return self._head.drain(self._words[-1].end if self._words else 0.0)

    def _forget(self) -> None:
        self._listener = None
        # The open phrase is words[first:]; the gaps after words[:judged] have been decided.
        self._words: list[Word] = []
        self._first = self._judged = 0
        self._deadline, self._latest, self._free = math.inf, 0.0, 0.0

    def _answer(self, listener: Listener, cues: Sequence[Cue], rhythm: Rhythm) -> None:
        with self._lock:
            if listener is self._listener:  # Or else an interruption came during the recognition.
                self._add(cues, rhythm)
                self._judge(len(self._words), rhythm)

    def _add(self, cues: Sequence[Cue], rhythm: Rhythm | None = None) -> None:
        if words := split_words(cues, self.classifier.language, self._words[-LONGEST_SENTENCE:]):
            self._words += words
            self._latest = cues[-1].start
            self._deadline = max(words[-1].end, self.time) + self.patience
            # A gap is judged once the words that its features look at have come, or cannot come.
            ready, last = len(self._words) - AHEAD, self._words[-2:]
            self._judge(ready + (last[-1].start - last[0].end >= SILENCE), rhythm)

    def _judge(self, ready: int, rhythm: Rhythm | None = None) -> None:
        """Decide the gaps after ``words[:ready]``, and nod for the phrases that end there."""
        words = self._words
        if ready == len(words):
            self._deadline = math.inf
        if ready <= self._judged:
            return
        phrases = self.classifier.phrases(words, (), self._first, range(self._judged, ready))
        nods = [self._planner.plan(p, rhythm(p) if rhythm else math.nan) for p in phrases]
        self._first += sum(len(phrase.words) for phrase in phrases)
        forgotten = max(self._first - LONGEST_SENTENCE, 0)
        del words[:forgotten]
        self._first, self._judged = self._first - forgotten, ready - forgotten
        self._play(phrases, nods)

    def _play(self, phrases: Sequence[Phrase], nods: Sequence[Nod | None]) -> None:
        # Overdue nods would all start at once, so only the newest is played, once the head is free.
        overdue = [nod for nod in nods if nod and nod.start < self.time]
        for phrase, nod in zip(phrases, nods, strict=True):
            played = None
            if nod and nod not in overdue:
                played = self._head.add(nod)
            elif nod and nod is overdue[-1] and self._free <= self.time <= nod.start + STALE:
                played = self._head.add(nod)
                self._free = played.start + 0.5 / played.frequency
            if self.on_phrase is not None:
                self.on_phrase(phrase, played)
