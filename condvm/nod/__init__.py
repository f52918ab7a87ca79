"""From speech to nods, after Liu, Ishi and Ishiguro.

`generate` takes a recording or a transcript and `NodStream` follows live speech. Both cut it into
phrases, classify those, and draw a nod for some of the phrase ends and backchannels.
"""

from typing import Any

from condvm.lazy import load_name

_HOMES = {
    "ConsensusClassifier": "consensus",
    "Cue": "phrases",
    "Laws": "laws",
    "Motion": "pipeline",
    "Nod": "motion",
    "NodStream": "stream",
    "PhraseClassifier": "classifier",
    "Robot": "motion",
    "Style": "planner",
    "Whisper": "recognition",
    "fit_laws": "fitting",
    "generate": "pipeline",
    "measure_nods": "analysis",
    "perform": "pipeline",
    "plot_timeline": "plots",
    "read_labelled": "labelled",
    "read_transcript": "transcripts",
    "save_animation": "plots",
    "timings": "phrases",
    "write_trajectory": "export",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # Names load on first use, so that a transcript does not wait for sound and plotting libraries.
    return load_name(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
