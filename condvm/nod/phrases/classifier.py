"""The default phrase classifier: linear SVMs on n-grams, and on context where it is known."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from condvm.arrays import Array
from condvm.io.archive import Codec, Format
from condvm.io.paths import FilePath
from condvm.nod.phrases.classes import HUM, Phrase, Word, company, fold_tag
from condvm.nod.phrases.classes import timings as timings_of
from condvm.nod.phrases.features import SILENCE, text_features, timing_features
from condvm.nod.phrases.linear import LinearModel
from condvm.nod.phrases.segmenter import PLAIN_PAUSE, Segmenter
from condvm.nod.phrases.text import check_language, unpunctuated, words_of

MODELS = Path(__file__).parents[1] / "models"
#: What an error on each class costs in training: the best macro-F1 on AMI's dev split.
COSTS = {"kg": 1.0, "bc": 1.2, "o": 1.5}
#: A phrase is `kg` or `bc` only if it does end there. So the segmenter's slack at the cut counts
#: for `o`, by the first factor where timing is learned and by the second where it is not. They were
#: chosen on AMI's dev split, and on Japanese dialogues held out of training.
DOUBT, PLAIN_DOUBT = 1.5, 0.5
#: A model without timing adds this for `kg` before a pause, which the paper's clear phrase ends
#: mostly have and its weak ends do not.
PAUSE_BONUS = 0.5

Runs = Sequence[Sequence[Word]]


@dataclass(frozen=True, eq=False)
class PhraseClassifier:
    """Cuts speech into phrases and gives each a class: ``"kg"``, ``"bc"`` or ``"o"``.

    The classes are a clear phrase end, a backchannel and all else. Get a classifier from
    `pretrained`, `fit` or `load`.

    Attributes
    ----------
    language : {"en", "ja"}
    by_text : LinearModel
        The SVMs for a phrase of which only the text is known.
    by_timing : LinearModel or None
        Those for a phrase with times; None if the training phrases had none.
    segmenter : Segmenter
        The SVM that judges each gap between two words.
    credit : str
        What it was trained on.

    Examples
    --------
    >>> classifier = PhraseClassifier.pretrained("en")
    >>> classifier.predict(["We should make it yellow.", "Mm-hmm.", "and then the, um"]).tolist()
    ['kg', 'bc', 'o']

    References
    ----------
    The classes are those of Liu, Ishi and Ishiguro, "Dialog utterance classification and nod
    generation for humanoid robot". `ConsensusClassifier` is their method.
    """

    language: str
    by_text: LinearModel
    by_timing: LinearModel | None
    segmenter: Segmenter
    credit: str = ""

    @classmethod
    @cache
    def pretrained(cls, language: str = "en") -> Self:
        """Return a shipped model.

        Parameters
        ----------
        language : {"en", "ja"}, default "en"

        Returns
        -------
        PhraseClassifier
        """
        return cls.load(MODELS / f"{check_language(language)}.npz")

    @classmethod
    def fit(cls, tracks: Iterable[Sequence[Phrase]], language: str, credit: str = "") -> Self:
        """Train on labelled phrases. Timing is learned if they have times.

        Parameters
        ----------
        tracks : iterable of sequences of Phrase
            Each speaker's phrases in the order spoken, as from `read_labelled`. Tracks with the
            same attribute ``recording`` are one conversation, and teach the taking of turns.
        language : {"en", "ja"}
        credit : str, default ""
            A note on the data, kept in the model.

        Returns
        -------
        PhraseClassifier
        """
        tracks = list(tracks)
        phrases = [phrase for track in tracks for phrase in track]
        y = np.array([fold_tag(phrase.label) for phrase in phrases])
        if len(set(y)) < 2:
            found = ", ".join(set(y)) or "none"
            raise ValueError(f"training needs phrases of at least two classes; found: {found}")
        bare = [unpunctuated(track, check_language(language)) for track in tracks]
        rows = (text_features(phrase.words) for track in (*tracks, *bare) for phrase in track)
        by_text, by_timing = LinearModel.fit(rows, y, COSTS, copies=2), None
        # Ends are harder to find without punctuation, so most speakers are learned without it.
        mixed = [tracks[i] if i % 4 == 1 else bare[i] for i in range(len(tracks))]
        if any(phrase.end for phrase in phrases):
            by_timing = LinearModel.fit(_training_rows(tracks, bare), y, COSTS, copies=4)
        else:
            # Untimed rows may be sorted by class, so the segmenter also sees other neighbours.
            mixed.append(unpunctuated(random.Random(0).sample(phrases, len(phrases)), language))
        return cls(language, by_text, by_timing, Segmenter.fit(mixed), credit)

    def predict(self, texts: Iterable[str], timings: ArrayLike | None = None) -> Array:
        """Classify phrases that are already cut.

        Parameters
        ----------
        texts : iterable of str
            One for each phrase. Punctuation is used where there is any.
        timings : array-like of shape (phrases, 3) or (phrases, 8), optional
            As from `condvm.nod.timings`. A row with a NaN is judged by its text alone. Two rows
            in succession that agree on a short pause between them are read as neighbours.

        Returns
        -------
        ndarray of str, shape (phrases,)
        """
        if isinstance(texts, str):
            raise ValueError("predict takes a list of phrases; put a single one in brackets")
        return self.label([words_of(text, self.language) for text in texts], timings)

    def label(
        self, runs: Runs, timings: ArrayLike | None = None, ends: ArrayLike = np.inf
    ) -> Array:
        """Classify phrases that are already split into words.

        Parameters
        ----------
        runs : sequence of sequences of Word
        timings : array-like, optional
            As for `predict`.
        ends : array-like of shape (phrases,), default infinity
            The segmenter's output at the end of each phrase.

        Returns
        -------
        ndarray of str, shape (phrases,)
        """
        times = np.full((len(runs), 3), np.nan) if timings is None else np.asarray(timings, float)
        if not runs:
            return np.array([], "<U2")
        if times.shape not in ((len(runs), 3), (len(runs), 8)) or (times < 0).any():
            raise ValueError(
                f"timings must hold {len(runs)} rows of (duration, pause before, pause after), "
                f"none negative; their shape is {times.shape}"
            )
        labels = np.array(["bc" if run and run[0].text == HUM else "o" for run in runs], "<U2")
        worded = np.array([bool(run) and run[0].text != HUM for run in runs])
        timed = worded & ~np.isnan(times).any(axis=1) & (self.by_timing is not None)
        # Where a writer could have put a full stop and did not, a cut needs twice the margin.
        margins = np.array([2 if run and run[-1].punctuation is not None else 1 for run in runs])
        slack = (margins - np.asarray(ends)).clip(0)
        if self.by_timing is not None and timed.any():
            rows = _timing_rows(runs, times, np.flatnonzero(timed).tolist())
            doubt = DOUBT * slack[timed]
            labels[timed] = self.by_timing.predict(rows, {("bc", "o"): doubt, ("kg", "o"): doubt})
        if plain := np.flatnonzero(worded & ~timed).tolist():
            rows = (text_features(runs[index]) for index in plain)
            doubt, paused = PLAIN_DOUBT * slack[plain], times[plain, 2] >= PLAIN_PAUSE
            shifts = {("bc", "o"): doubt, ("kg", "o"): doubt - PAUSE_BONUS * paused}
            labels[plain] = self.by_text.predict(rows, shifts)
        return labels

    def phrases(
        self,
        words: Sequence[Word],
        others: Sequence[Word] = (),
        first: int = 0,
        among: range | None = None,
    ) -> list[Phrase]:
        """Cut one speaker's running speech into phrases, and classify those.

        Parameters
        ----------
        words : sequence of Word
        others : sequence of Word, optional
            What the other speakers say.
        first : int, default 0
            The word that begins the first phrase; earlier ones are context.
        among : range, optional
            The words that may end a phrase; by default all from `first` on.

        Returns
        -------
        list of Phrase
        """
        among = range(first, len(words)) if among is None else among
        scores = self.segmenter.scores(words, among)
        if not len(cuts := np.flatnonzero(scores > 0)):
            return []
        edges = [first, *(among.start + cuts + 1).tolist()]
        runs = [words[a:b] for a, b in pairwise(edges)]
        # The word on each side, if there is one, is classified too, and so serves as context.
        before, after = words[max(first - 1, 0) : first], words[edges[-1] : edges[-1] + 1]
        around = [run for run in (before, *runs, after) if run]
        times = timings_of([Phrase(run, "o") for run in around], others)
        labels = self.label(around, times, np.pad(scores[cuts], (len(before), len(after))))
        return list(map(Phrase, runs, labels[len(before) :].tolist()))

    def save(self, path: FilePath) -> None:
        """Write a zip of plain arrays. It holds words and short runs of the training text.

        Parameters
        ----------
        path : path
        """
        _FORMAT.write(self, path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read what `save` wrote, in this or any earlier release. No code in the file is run.

        Parameters
        ----------
        path : path

        Returns
        -------
        PhraseClassifier
        """
        return _FORMAT.read(path)


def _timing_rows(runs: Runs, timings: Array, indices: Iterable[int]) -> Iterator[list[str]]:
    pauses = timings[:-1, 2]
    joined = [False, *((pauses == timings[1:, 1]) & (pauses < SILENCE)).tolist(), False]
    for i in indices:
        previous = runs[i - 1][-1] if joined[i] and runs[i - 1] else None
        following = runs[i + 1][0] if joined[i + 1] and runs[i + 1] else None
        yield timing_features(runs[i], timings[i].tolist(), previous, following)


def _training_rows(
    tracks: Sequence[Sequence[Phrase]], bare: Sequence[Sequence[Phrase]]
) -> Iterator[list[str]]:
    """Describe all phrases with and without punctuation and turns, since users may lack either."""
    for version, turns, index in product((bare, tracks), (False, True), range(len(tracks))):
        runs, track = [phrase.words for phrase in version[index]], tracks[index]
        times = timings_of(track, company(track, tracks) if turns else ())
        yield from _timing_rows(runs, times, range(len(runs)))


def _linear_state(model: LinearModel) -> list[Array]:
    names = np.frombuffer("\n".join(model.features).encode(), np.uint8)
    return [names, model.weights.astype(np.float16), model.offset, model.classes]


def _linear_model(state: Sequence[Array]) -> LinearModel:
    names, weights, offset, classes = state
    return LinearModel(
        names.tobytes().decode().splitlines(), weights.astype(float), offset, classes
    )


def _version_1(header: dict[str, Any], arrays: dict[str, Array]) -> PhraseClassifier:
    def model(name: str) -> LinearModel:
        parts = ("marks", "weights", "offset", "classes")
        return _linear_model([arrays[f"{name}_{part}"] for part in parts])

    by_timing, gaps = (model(n) if f"{n}_marks" in arrays else None for n in ("timing", "gaps"))
    segmenter = Segmenter(gaps, header["pause"])
    return PhraseClassifier(
        header["language"], model("text"), by_timing, segmenter, header["credit"]
    )


_FORMAT = Format(
    "condvm phrase model",
    2,
    {
        "classifier": Codec.of_dataclass(PhraseClassifier),
        "segmenter": Codec.of_dataclass(Segmenter),
        "linear": Codec(LinearModel, _linear_state, _linear_model),
    },
    from_arrays=_version_1,
)
