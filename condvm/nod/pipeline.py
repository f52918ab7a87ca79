"""From a whole recording or transcript to head motion."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from condvm.arrays import Array
from condvm.io.paths import FilePath
from condvm.nod.audio import RATE, find_hums, phrase_rhythm, to_mono
from condvm.nod.motion.head import FRAME, Head, Nod, check_range
from condvm.nod.motion.planner import Planner, Style
from condvm.nod.phrases.classes import Cue, Phrase, checked, in_succession
from condvm.nod.phrases.classifier import PhraseClassifier
from condvm.nod.phrases.text import guess_language, split_words
from condvm.nod.speech.recognition import Recogniser, Whisper
from condvm.nod.speech.recordings import read_audio

if TYPE_CHECKING:
    from condvm.nod.paper import ConsensusClassifier

# The readers of transcripts are imported where they are used, since Arrow is slow to load.


@dataclass(frozen=True, eq=False)
class Motion:
    """The pitch of a head, with the speech behind it.

    Attributes
    ----------
    pitch : ndarray of shape (frames,)
        Degrees from rest, positive when the chin goes down, every 20 ms from time 0.
    phrases : sequence of Phrase
        Each has a ``label``, a ``start``, an ``end``, a ``text`` and its ``words``.
    nods : sequence of Nod
    style : Style
        What shaped the motion.
    sound : ndarray of shape (n,), or None
        The speech at 16 kHz, if it was given.

    Examples
    --------
    >>> times, angles = generate([("It works.", 0, 1)]).sample(fps=30, rest=5, down="negative")
    >>> print(times[30], angles[0], angles.min() < 5)
    1.0 5.0 True
    """

    pitch: Array
    phrases: Sequence[Phrase] = ()
    nods: Sequence[Nod] = ()
    style: Style = field(default_factory=Style)
    sound: Array | None = field(default=None, repr=False)

    @property
    def times(self) -> Array:
        """The time of each frame, in seconds."""
        return np.arange(len(self.pitch)) * FRAME

    def sample(
        self, fps: float = 1 / FRAME, rest: float = 0.0, down: str = "positive"
    ) -> tuple[Array, Array]:
        """Return the motion as the angles of a joint.

        Parameters
        ----------
        fps : float, default 50
            Frames a second, from 10 to 1,000.
        rest : float, default 0
            The joint's angle at rest, in degrees.
        down : {"positive", "negative"}, default "positive"
            The way that the joint's angle moves when the chin goes down.

        Returns
        -------
        times, angles : ndarray of shape (frames,)
            Seconds and degrees. The last frame is at rest.
        """
        check_range("fps", fps, 10, 1000)
        check_range("rest", rest, -360, 360)
        if down not in ("positive", "negative"):
            raise ValueError(f"down must be 'positive' or 'negative', not {down!r}")
        times = np.arange(math.ceil(self.times[-1] * fps - 1e-6) + 1) / fps
        # Straight lines between the frames keep every limit on angle and speed.
        pitch = np.interp(times, self.times, self.pitch)
        return times, rest + (pitch if down == "positive" else -pitch)


def generate(
    speech: FilePath | Iterable[Sequence],
    style: Style | None = None,
    *,
    language: str | None = None,
    classifier: "PhraseClassifier | ConsensusClassifier | None" = None,
    speaker: str | None = None,
    audio: FilePath | Array | None = None,
    recogniser: Recogniser | None = None,
) -> Motion:
    """Return the head motion for some speech.

    Parameters
    ----------
    speech : path, or rows of ``(text, start, end)``
        A recording, a transcript (.srt, .vtt, .tsv, .csv), or timed words or sentences.
    style : Style, optional
        The robot's limits, the intensity, the seed and the laws.
    language : "en" or "ja", optional
        By default the classifier's, or else told from the speech.
    classifier : PhraseClassifier or ConsensusClassifier, optional
        By default the shipped model for the language.
    speaker : str, optional
        One of the speakers that a transcript names. By default the head performs them all.
    audio : path, or float samples at 16 kHz, optional
        The sound of a transcript. It gives backchannels their rhythm, and adds hums left out.
    recogniser : callable, optional
        For a recording; by default `Whisper()`.

    Returns
    -------
    Motion

    Examples
    --------
    >>> motion = generate([("Let's make it yellow.", 0.0, 1.4), ("Mm-hmm.", 5.0, 5.4)])
    >>> [(phrase.label, phrase.text) for phrase in motion.phrases]
    [('kg', "let's make it yellow"), ('bc', 'mm hmm')]

    References
    ----------
    Liu, Ishi and Ishiguro, "Dialog utterance classification and nod generation for humanoid robot".
    """
    if classifier is not None:
        if language not in (None, classifier.language):
            raise ValueError(f"the classifier is for {classifier.language!r}, not {language!r}")
        language = classifier.language
    if not isinstance(speech, str | os.PathLike):
        tracks = {"": in_succession(map(checked, speech))}
    else:
        from condvm.nod.speech.transcripts import is_transcript, read_transcript

        if is_transcript(speech):
            tracks = read_transcript(speech)
        elif audio is not None or speaker is not None:
            raise ValueError("audio and speaker go with a transcript, not with a recording")
        else:
            audio = _samples(speech)
            cues, language = (recogniser or Whisper())(audio, language)
            tracks = {"": cues}
    everything = [cue for cues in tracks.values() for cue in cues]
    chosen = list(tracks) if speaker is None else [_find_speaker(speaker, tracks)]
    language = language or guess_language(cue.text for name in chosen for cue in tracks[name])
    classifier = classifier or PhraseClassifier.pretrained(language)
    words = {name: split_words(cues, language) for name, cues in tracks.items()}
    phrases = []
    for name in chosen:
        others = [word for other in words if other != name for word in words[other]]
        phrases += classifier.phrases(words[name], others)
    samples = None if audio is None else _samples(audio)
    if samples is not None and speaker is None:
        phrases += (
            Phrase(split_words([hum], language), "bc") for hum in find_hums(samples, everything)
        )
    return perform(phrases, style, samples, max((cue.end for cue in everything), default=0.0))


def perform(
    phrases: Iterable[Phrase],
    style: Style | None = None,
    samples: Array | None = None,
    until: float = 0.0,
) -> Motion:
    """Return the motion for phrases that already have their classes.

    Parameters
    ----------
    phrases : iterable of Phrase
    style : Style, optional
    samples : ndarray of shape (n,), optional
        Their sound at 16 kHz, which gives backchannels their rhythm.
    until : float, default 0
        The motion lasts at least so many seconds.

    Returns
    -------
    Motion

    Examples
    --------
    >>> phrases = generate([("It works.", 0, 1), ("We can go.", 3, 4)]).phrases
    >>> len(perform(phrases, Style(fixed=True)).nods)
    2
    """
    style, phrases = style or Style(), sorted(phrases, key=lambda phrase: phrase.start)
    rhythms = [math.nan] * len(phrases)
    if samples is not None:
        rhythms = [phrase_rhythm(samples, phrase) for phrase in phrases]
        until = max(until, len(samples) / RATE)
    planner, head = Planner(style), Head(style.robot)
    nods = [head.add(nod) for nod in map(planner.plan, phrases, rhythms) if nod]
    pitch = head.drain(max([until, *(phrase.end for phrase in phrases)]))
    return Motion(pitch, phrases, nods, style, samples)


def example_speech() -> tuple[Path, Path]:
    """Return a short talk to try things on: model-written lines, spoken by eSpeak NG.

    Returns
    -------
    transcript, recording : Path

    Examples
    --------
    >>> transcript, recording = example_speech()
    >>> generate(transcript).phrases[0].written
    'Good morning.'
    """
    folder = Path(__file__).parent / "example"
    return folder / "talk.tsv", folder / "talk.mp3"


def _find_speaker(speaker: str, tracks: dict[str, list[Cue]]) -> str:
    from condvm.nod.speech.transcripts import name_key

    for name in tracks:
        if name_key(name) == name_key(speaker):
            return name
    named = ", ".join(sorted(filter(None, tracks))) or "nobody"
    raise ValueError(f"there is no speaker {speaker!r}; the transcript names {named}")


def _samples(audio: FilePath | Array) -> Array:
    return read_audio(audio) if isinstance(audio, str | os.PathLike) else to_mono(audio, RATE)
