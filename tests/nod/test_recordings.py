"""Decoding, which needs only PyAV."""

import io

import numpy as np
import pytest
from scipy.io import wavfile

from condvm.nod import generate
from condvm.nod.audio import RATE, find_hums
from condvm.nod.speech.recordings import read_audio

av = pytest.importorskip("av", reason="needs the extra nod")


def deaf(samples, language):
    return [], "en"


def encode(path, sound, codec, rate, layout="mono"):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate, layout=layout)
        channels = np.tile(sound, (av.AudioLayout(layout).nb_channels, 1))
        frame = av.AudioFrame.from_ndarray(channels, "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout"),
    [
        ("a.wav", "pcm_u8", 8000, "mono"),
        ("a.flac", "flac", 96_000, "5.1"),
        ("a.mp3", "mp3", 32_000, "stereo"),  # PyAV 19.2 fails to encode stereo at 44.1 kHz.
        ("a.m4a", "aac", 22_050, "stereo"),
        ("a.ogg", "libopus", 48_000, "mono"),
        ("a.webm", "libopus", 48_000, "stereo"),
    ],
)
def test_a_hum_that_the_recogniser_drops_in_any_format(hum, tmp_path, name, codec, rate, layout):
    path = encode(tmp_path / name, hum([1.0, 1.3], 3, rate), codec, rate, layout)
    motion = generate(path, recogniser=deaf)
    [phrase] = motion.phrases
    assert phrase.label == "bc" and phrase.start == pytest.approx(1, abs=0.1)
    assert (
        len(motion.sound) / RATE == pytest.approx(3, abs=0.15) and np.abs(motion.sound).max() <= 1
    )


@pytest.mark.parametrize(
    ("name", "codec", "lost"),
    [("a.mp3", "mp3", 600), ("a.mp3", "mp3", 9000), ("a.m4a", "aac", 600), ("a.flac", "flac", 600)],
)
def test_sound_after_damage_is_kept_at_its_true_time(hum, tmp_path, name, codec, lost):
    path = encode(tmp_path / name, hum([1.0, 28.0], 30), codec, RATE)
    whole, content = find_hums(read_audio(path), []), bytearray(path.read_bytes())
    content[len(content) // 5 : len(content) // 5 + lost] = bytes(lost)
    path.write_bytes(content)
    with pytest.warns(UserWarning, match="damaged, first at [56]"):
        sound = read_audio(path)
    found = find_hums(sound, [])
    assert len(sound) / RATE == pytest.approx(30, abs=0.1)
    assert [found[0].start, found[-1].start] == pytest.approx([c.start for c in whole], abs=0.04)


def test_a_title_that_is_not_utf8(tmp_path):
    file, title = io.BytesIO(), "会議\0\0".encode("shift_jis")
    wavfile.write(file, RATE, np.ones(RATE, np.int16))
    info = b"INFOINAM" + len(title).to_bytes(4, "little") + title
    body = file.getvalue()[8:] + b"LIST" + len(info).to_bytes(4, "little") + info
    (tmp_path / "a.wav").write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    assert len(read_audio(tmp_path / "a.wav")) == RATE


@pytest.mark.filterwarnings("ignore:.*is damaged")
def test_a_rate_that_changes_midway(hum, tmp_path):
    paths = (encode(tmp_path / f"{r}.mp2", hum([0.5], 2, r), "mp2", r) for r in (32_000, 48_000))
    parts = [path.read_bytes() for path in paths]
    (tmp_path / "a.mp2").write_bytes(b"".join(parts))
    starts = [cue.start for cue in find_hums(read_audio(tmp_path / "a.mp2"), [])]
    assert starts == pytest.approx([0.5, 2.5], abs=0.1)


def test_what_is_no_recording(tmp_path):
    for content in (b"", b"no sound here"):
        (tmp_path / "a.wav").write_bytes(content)
        with pytest.raises(ValueError, match="as a recording"):
            read_audio(tmp_path / "a.wav")
