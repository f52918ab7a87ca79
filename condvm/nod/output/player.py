"""One self-contained web page on which a head nods to the speech."""

import base64
import html
import io
import json
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import Any

from condvm.arrays import Array
from condvm.io.atomic import atomic_path
from condvm.io.paths import FilePath
from condvm.nod.audio import RATE
from condvm.nod.extras import require
from condvm.nod.motion.head import FRAME
from condvm.nod.output.events import events
from condvm.nod.pipeline import Motion, perform

#: Bits a second: clear speech, in 19 MB of page for each hour.
BIT_RATE = 32_000


def save_player(motion: Motion, path: FilePath, compare: bool = False) -> None:
    """Write a web page that plays the motion, with its words and its sound.

    The page needs no other file and no network. It holds all the words, and the sound if the
    motion has any, which needs the extra ``nod``.

    Parameters
    ----------
    motion : Motion
    path : path
    compare : bool, default False
        Whether the page opens with the paper's fixed nod beside this motion.

    Examples
    --------
    >>> transcript, recording = example_speech()  # doctest: +SKIP
    >>> save_player(generate(transcript, audio=recording), "talk.html")  # doctest: +SKIP
    """
    page = _page(motion, Path(path).stem, compare)
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def show_player(motion: Motion, compare: bool = False) -> Any:
    """Return the page of `save_player` for a notebook to display.

    Parameters
    ----------
    motion : Motion
    compare : bool, default False

    Returns
    -------
    IPython.display.HTML

    Examples
    --------
    >>> show_player(generate([("It works.", 0, 1)]), compare=True)  # doctest: +SKIP
    """
    from IPython.display import HTML

    page = html.escape(_page(motion, "Nods", compare))
    frame = 'title="A head that nods to speech" style="width: 100%; height: 560px; border: 0"'
    return HTML(f'<div><iframe {frame} srcdoc="{page}"></iframe></div>')


def _page(motion: Motion, title: str, compare: bool) -> str:
    fixed = perform(motion.phrases, replace(motion.style, fixed=True))
    data = {
        "phrases": events(motion)["phrases"],
        "frame": FRAME,
        "tenths": [(10 * each.pitch).round().astype(int).tolist() for each in (motion, fixed)],
        "fixed": motion.style.fixed,
        "compare": compare,
    }
    sound = b"" if motion.sound is None or not len(motion.sound) else mp3_bytes(motion.sound)
    return Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8")).substitute(
        title=html.escape(title),
        # Without a "<", no word can close the element that holds it.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        sound=base64.b64encode(sound).decode(),
    )


def mp3_bytes(samples: Array) -> bytes:
    """Encode samples at a constant bit rate, in which browsers seek exactly."""
    av, file = require("av", "nod"), io.BytesIO()
    with av.open(file, "w", format="mp3") as container:
        stream = container.add_stream("mp3", RATE, layout="mono", bit_rate=BIT_RATE)
        frame = av.AudioFrame.from_ndarray(samples.astype("float32")[None], "fltp", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()
