"""The paper's classifier: tf-idf, LDA topics, three SVMs on balanced subsets, and a consensus.

This is section 3 of Liu, Ishi and Ishiguro, "Dialog utterance classification and nod generation
for humanoid robot". It is the reference; `PhraseClassifier` is more accurate and far quicker.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from condvm import CondensedSVC
from condvm.arrays import Array
from condvm.nod.extras import require
from condvm.nod.phrases.classes import HUM, Phrase, Word, fold_tag
from condvm.nod.phrases.segmenter import Segmenter
from condvm.nod.phrases.text import words_of

#: The paper takes its phrases ready cut; running speech is cut at pauses this long.
PAUSE = 0.2


def rejection_sample(costs: Array, ceiling: float, rng: np.random.Generator) -> Array:
    """Return the indices of the rows kept, each with probability ``cost / ceiling``."""
    return np.flatnonzero(rng.random(len(costs)) * ceiling < costs)


def consensus(votes: Array) -> Array:
    """Return the class on which all voters (rows) agree, and "o" wherever one dissents."""
    return np.where((votes == votes[0]).all(axis=0), votes[0], "o")


@dataclass(eq=False)
class ConsensusClassifier:
    """The paper's pipeline, which needs the extra ``nod``.

    Parameters
    ----------
    language : {"en", "ja"}, default "en"
    topics, voters : int, default 200 and 3
        The paper's numbers of topics and of SVMs.
    per_class : int, default 2000
        The expected rows of each class in a subset, if the rarest class has so many.
    passes : int, default 1
        Passes of online LDA over the training phrases.
    C : float, default 1
        The SVMs' bound. The paper gives no kernel or C; the kernel here is Gaussian.
    seed : int, default 0

    Attributes
    ----------
    dictionary_, tfidf_, lda_ : gensim's models
    svms_ : list of CondensedSVC

    Examples
    --------
    >>> texts, tags = ["the soup is cold", "mm hmm", "um and"] * 40, ["g", "bc", "f"] * 40
    >>> paper = ConsensusClassifier(topics=20, passes=3).fit(texts, tags)  # doctest: +SKIP
    >>> paper.predict(["the soup is cold", "mm hmm"]).tolist()  # doctest: +SKIP
    ['kg', 'bc']

    References
    ----------
    Liu, Ishi and Ishiguro, "Dialog utterance classification and nod generation for humanoid
    robot", section 3.
    """

    language: str = "en"
    topics: int = 200
    voters: int = 3
    per_class: int = 2000
    passes: int = 1
    C: float = 1.0
    seed: int = 0

    def fit(self, texts: Iterable[str], tags: Iterable[str]) -> Self:
        """Learn the topics from all phrases, and each SVM from its own subset.

        Parameters
        ----------
        texts : iterable of str
        tags : iterable of str
            For each text, a class or one of the ten dialogue tags.

        Returns
        -------
        self
        """
        gensim, documents = require("gensim", "nod"), self._documents(texts)
        y = np.array([fold_tag(tag) for tag in tags])
        if len(y) != len(documents) or len(set(y)) < 2:
            raise ValueError("training needs one tag for each phrase, and at least two classes")
        self.dictionary_ = gensim.corpora.Dictionary(documents)
        self.tfidf_ = gensim.models.TfidfModel(dictionary=self.dictionary_)
        self.lda_ = gensim.models.LdaModel(
            self._weighted(documents),
            num_topics=self.topics,
            id2word=self.dictionary_,
            passes=self.passes,
            eval_every=None,
            random_state=self.seed,
            dtype=np.float64,  # With 200 topics, float32 underflows on short phrases.
        )
        _, members, counts = np.unique(y, return_inverse=True, return_counts=True)
        ceiling, self.svms_ = 1 / min(self.per_class, counts.min()), []
        # Spawned streams cannot repeat the draws with which the same seed made or split the data.
        for rng in np.random.default_rng(self.seed).spawn(self.voters):
            rows = rejection_sample(1 / counts[members], ceiling, rng)
            X = self._shares([documents[row] for row in rows])
            self.svms_.append(CondensedSVC(C=self.C).fit(X, y[rows]))
        return self

    def transform(self, texts: Iterable[str]) -> Array:
        """Return each phrase's share of each topic.

        Parameters
        ----------
        texts : iterable of str

        Returns
        -------
        ndarray of shape (phrases, topics)
        """
        return self._shares(self._documents(texts))

    def votes(self, texts: Iterable[str]) -> Array:
        """Return each SVM's class for each phrase.

        Parameters
        ----------
        texts : iterable of str

        Returns
        -------
        ndarray of str, shape (voters, phrases)
        """
        X = self.transform(texts)
        return np.array([svm.predict(X) if len(X) else np.array([], str) for svm in self.svms_])

    def predict(self, texts: Iterable[str]) -> Array:
        """Return the class on which the SVMs agree, or "o".

        Parameters
        ----------
        texts : iterable of str

        Returns
        -------
        ndarray of str, shape (phrases,)
        """
        return consensus(self.votes(texts))

    def phrases(self, words: Sequence[Word], others: Sequence[Word] = ()) -> list[Phrase]:
        """Cut one speaker's timed words at pauses, and classify the phrases.

        Parameters
        ----------
        words : sequence of Word
        others : sequence of Word, optional
            What the other speakers say; the paper makes no use of it.

        Returns
        -------
        list of Phrase
        """
        cut = [Phrase(run, "bc") for run in Segmenter(None, PAUSE).cut(words)]
        labels = self.predict(phrase.text for phrase in cut).tolist()
        pairs = zip(cut, labels, strict=True)
        return [p if p.text == HUM else p._replace(label=label) for p, label in pairs]

    def _documents(self, texts: Iterable[str]) -> list[list[str]]:
        return [[word.text for word in words_of(text, self.language)] for text in texts]

    def _weighted(self, documents: list[list[str]]) -> list:
        return [self.tfidf_[self.dictionary_.doc2bow(document)] for document in documents]

    def _shares(self, documents: list[list[str]]) -> Array:
        # Inference starts from random numbers; the same call should give the same answer.
        self.lda_.random_state.seed(self.seed)
        counts, _ = self.lda_.inference(self._weighted(documents))
        return counts / counts.sum(axis=1, keepdims=True)
