import gzip

import numpy as np
import pytest

from condvm.nod import generate, read_labelled, read_transcript
from condvm.nod.phrases.labelled import read_pitch

CUES = [("Fish & chips, please.", 1.5, 3.25), ("Mm-hmm.", 61.0, 61.4)]
SRT = """1
00:00:01,500 --> 00:00:03,250
{\\an8}ANN: <i>Fish & chips,</i>
please.

2
00:00:20,000 --> 00:00:22,000
[door slams]

3
00:01:01,000 --> 00:01:01,400
Mm-hmm.
"""
VTT = """WEBVTT

order
00:01.500 --> 00:03.250 align:start
Fish &amp; chips,
please.

NOTE nobody says this

reply
00:01:01.000 --> 00:01:01.400
Mm-hmm.
"""
ROLLING = """WEBVTT

00:01.500 --> 00:03.250
Fish<00:02.000><c> &amp; chips, please.</c>

01:01.000 --> 01:01.400
Fish &amp; chips, please.
Mm-hmm.
"""
FORMS = {
    "a.srt": SRT,
    "windows.SRT": "\ufeff" + SRT.replace("\n", "\r\n"),
    "a.srt.gz": SRT,
    "a.vtt": VTT,
    "rolling.vtt": ROLLING,
    "a.tsv": "start\tend\ttext\n1.5\t3.25\tFish & chips, please.\n61\t61.4\tMm-hmm.\n",
    "whisper.tsv": "start\tend\ttext\n1500\t3250\tFish & chips, please.\n61000\t61400\tMm-hmm.\n",
    "clock.tsv": "start\tend\ttext\n1:01\t0:01:01.4\tMm-hmm.\n0:01,5\t0:03.25\t" + CUES[0][0],
    "sheet.csv": "Talk\nWord;Begin;END\n\nFish & chips, please.;1,5;3,25\nMm-hmm.;61;61,4\n",
}


def written(folder, name, text):
    content = text if isinstance(text, bytes) else text.encode()
    (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder / name


@pytest.fixture(autouse=True)
def subtitle_libraries():
    for module in ("pysubs2", "webvtt"):
        pytest.importorskip(module, reason="needs the extra nod")


@pytest.mark.filterwarnings("ignore:.*taken for a title")
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_cues(tmp_path, name):
    assert read_transcript(written(tmp_path, name, FORMS[name])) == {"": CUES}


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.srt", ""), ("a.vtt", "WEBVTT\n"), ("a.tsv", "\n"), ("a.tsv", "start\tend\ttext\n")],
)
def test_an_empty_transcript_gives_a_still_head(tmp_path, name, text):
    pitch = generate(written(tmp_path, name, text)).pitch
    assert len(pitch) and not pitch.any()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.srt", SRT.replace("00:00:22,000", "later"), "2 of its 3 cues"),
        ("a.vtt", VTT.replace("00:03.250", "soon"), "1 of its 2 cues"),
        ("a.srt", "just words", "no times"),
        ("a.srt", SRT.encode("utf-16"), "UTF-8"),
        ("a.tsv", "start\tend\ttext\n2\t1\tyes\n4\t3\tno\n", "line 2: 'yes' runs from 2 to 1"),
        ("a.tsv", "start\ttext\n1\tyes\n", "no column 'end'"),
        ("a.tsv", "start\tend\ttext\n1\t2\tyes\n4\t\tno\n", "line 3: end needs a time"),
        ("a.tsv", "start\tend\ttext\n0.5\t900.5\tyes\n", "seconds"),
        ("a.tsv", "start\tend\ttext\n0\t110\tIt is cold today\n", "neither seconds nor"),
        ("a.tsv", "start\tend\ttext\n" + "0\t16000\tIt is cold\n" * 10, "neither seconds nor"),
        ("a.tsv", "meeting\tstart\tend\ttext\na\t1\t2\tyes\nb\t1\t2\tno\n", "2 recordings"),
    ],
)
def test_a_faulty_transcript_names_its_cause(tmp_path, name, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_transcript(written(tmp_path, name, text))


def test_speakers_are_cut_apart_and_one_can_be_chosen(tmp_path):
    cues = "00:00.000 --> 00:02.000\n<v Ann>It is cold.\n\n00:01.000 --> 00:01.300\n<v Bob>Mhm."
    path = written(tmp_path, "a.vtt", f"WEBVTT\n\n{cues}\n")
    assert [phrase.text for phrase in generate(path).phrases] == ["it is cold", "mm hmm"]
    assert [phrase.text for phrase in generate(path, speaker="bob").phrases] == ["mm hmm"]
    with pytest.raises(ValueError, match="names Ann, Bob"):
        generate(path, speaker="Eve")


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Ann Lee: It is.", "Bob: Mhm."], {"Ann Lee": ["It is."], "Bob": ["Mhm."]}),
        (["Ann: a", "b", "Bob: c", "Ann: d"], {"Ann": ["a", "b", "d"], "Bob": ["c"]}),
        (["Look: it works.", "Yes."], {"": ["Look: it works.", "Yes."]}),
        (["<v Ann>It is.</v>\n<v.loud Bob>Mhm.</v>"], {"Ann": ["It is."], "Bob": ["Mhm."]}),
        (
            ["Welcome.", "[SPEAKER_00]: a", "[SPEAKER_01]: b", "c"],
            {"": ["Welcome."], "SPEAKER_00": ["a"], "SPEAKER_01": ["b", "c"]},
        ),
        (["[SPEAKER_00] a", "[SPEAKER_01] b"], {"SPEAKER_00": ["a"], "SPEAKER_01": ["b"]}),
        (
            ["Hello.", "O'Neil, Ann (she/her): a", "b", "Tom &amp; Co. #2: c", "d"],
            {"": ["Hello."], "O'Neil, Ann (she/her)": ["a", "b"], "Tom & Co. #2": ["c", "d"]},
        ),
        (["ann@a.org: a", "bo_b: b"], {"ann@a.org": ["a"], "bo_b": ["b"]}),
        (["- ANN: a\n- BOB: b", "<i>Ann:</i> c"], {"ANN": ["a", "c"], "BOB": ["b"]}),
        (["Ann: a", "so I say: b", "c", "Ann: d"], {"Ann": ["a", "so I say: b", "c", "d"]}),
        (["[music] a", "b", "[music] c", "d"], {"": ["a", "b", "c", "d"]}),
        (["田中：はい", "佐藤：ええ"], {"田中": ["はい"], "佐藤": ["ええ"]}),
        (["AT 10:30", "<ruby>今日<rt>きょう</rt></ruby>は"], {"": ["AT 10:30", "今日は"]}),
    ],
)
def test_subtitles_tell_speakers_from_speech(tmp_path, texts, expected):
    cues = (f"\n00:0{i}.000 --> 00:0{i}.900\n{text}\n" for i, text in enumerate(texts))
    tracks = read_transcript(written(tmp_path, "a.vtt", "WEBVTT\n" + "".join(cues)))
    assert {name: [cue.text for cue in cues] for name, cues in tracks.items()} == expected


def captions(folder, suffix, texts, shown=2):
    point = "." if suffix == "vtt" else ","
    cues = (
        f"\n{i + 1}\n00:00:{2 * i:02}{point}000 --> 00:00:{2 * i + shown:02}{point}000\n{text}\n"
        for i, text in enumerate(texts)
    )
    return written(folder, f"a.{suffix}", "WEBVTT\n" * (suffix == "vtt") + "".join(cues))


LINES = ["so we went to", "the shop and it", "it was shut", "no", "no", "I said to them"]
WORDS = " ".join(LINES).split()
ROLLS = {
    "two lines": ["\n".join(LINES[max(i - 1, 0) : i + 1]) for i in range(6)],
    "three lines": ["\n".join(LINES[max(i - 2, 0) : i + 1]) for i in range(6)],
    "joined": [" ".join(LINES[max(i - 1, 0) : i + 1]) for i in range(6)],
    "with a still cue between": [
        text for i in range(6) for text in ("\n".join(LINES[max(i - 1, 0) : i + 1]), LINES[i])
    ],
    "growing": [" ".join(WORDS[i // 9 * 9 : i + 1]) for i in range(len(WORDS))],
    "sliding": [" ".join(WORDS[i : i + 5]) for i in range(0, len(WORDS) - 3, 2)],
}


@pytest.mark.parametrize("suffix", ["srt", "vtt"])
@pytest.mark.parametrize("form", ROLLS)
def test_rolling_captions_give_each_word_once(tmp_path, suffix, form):
    [cues] = read_transcript(captions(tmp_path, suffix, ROLLS[form])).values()
    assert " ".join(cue.text for cue in cues).split() == WORDS


def test_japanese_rolls_too(tmp_path):
    path = captions(tmp_path, "srt", ["今日は", "今日は\n雨です", "雨です\n傘をどうぞ"])
    assert [cue.text for cue in read_transcript(path)[""]] == ["今日は", "雨です", "傘をどうぞ"]


@pytest.mark.parametrize(
    "texts", [LINES, ["It is cold."] * 5, ["I think", "I think we should", "go", "go now"]]
)
def test_what_people_really_repeat_is_kept(tmp_path, texts):
    assert [cue.text for cue in read_transcript(captions(tmp_path, "srt", texts))[""]] == texts


def test_youtubes_webvtt(tmp_path):
    text = (
        "WEBVTT\nKind: captions\nLanguage: en\n\n"
        "00:00:00.000 --> 00:00:01.990 align:start position:0%\n \nit<00:00:00.500><c> is</c>\n\n"
        "00:00:01.990 --> 00:00:02.000 align:start position:0%\nit is\n \n\n"
        "00:00:02.000 --> 00:00:03.000 align:start position:0%\n"
        "it is\nso<00:00:02.500><c> cold</c>\n"
    )
    found = read_transcript(written(tmp_path, "a.vtt", text))
    assert found == {"": [("it is", 0, 1.99), ("so cold", 2, 3)]}


def test_a_caption_ends_where_the_next_begins(tmp_path):
    path = captions(tmp_path, "srt", ["It is cold.", "It is late.", "We go."], shown=5)
    assert [phrase.end for phrase in generate(path).phrases] == pytest.approx([2, 4, 9])
    inside = generate([("It is cold today.", 0, 4), ("Mm-hmm.", 1, 1.5)])
    assert inside.phrases[0].end == pytest.approx(4)


@pytest.mark.parametrize(
    ("name", "old"), [("a.srt", "01:01,400"), ("a.vtt", "01:01.400"), ("a.tsv", "61.4")]
)
def test_one_cue_that_ends_before_it_starts_is_kept_with_a_warning(tmp_path, name, old):
    path = written(tmp_path, name, FORMS[name].replace(old, old.replace("1", "0")))
    with pytest.warns(UserWarning, match="'Mm-hmm.' ends before it starts"):
        first, second = read_transcript(path)[""]
    assert first == CUES[0] and second[:2] == CUES[1][:2] and 61 < second.end < 62


def test_an_arrow_in_the_text_is_no_cue(tmp_path):
    path = written(tmp_path, "a.srt", "1\n00:00:01,000 --> 00:00:03,000\nLeft --> right.\n")
    assert read_transcript(path) == {"": [("Left --> right.", 1, 3)]}


def test_a_name_in_another_letter_case_is_the_same_speaker(tmp_path):
    table = "speaker,start,end,text\nAnn,0,1,it is\nANN.,1,2,cold\n"
    assert list(read_transcript(written(tmp_path, "a.csv", table))) == ["Ann"]


def test_times_without_any_text_warn(tmp_path):
    with pytest.warns(UserWarning, match="no spoken text"):
        read_transcript(written(tmp_path, "a.csv", "start,end,text\n0,1,\n1,2,[music]\n"))


def test_an_unknown_label_is_placed(tmp_path):
    with pytest.raises(ValueError, match="line 3: 'nod' is not a dialogue tag"):
        read_labelled(written(tmp_path, "a.tsv", "text\tlabel\nyes\tbc\nno\tnod\n"))


def test_uneven_frames_are_evened_out_and_holes_refused(tmp_path):
    table = "time,pitch\n5,0\n5.01,1\n5.04,4\n"
    pitch, rate, origin = read_pitch(written(tmp_path, "a.csv", table))
    np.testing.assert_allclose([*pitch, rate, origin], [0, 2, 4, 50, 5])
    with pytest.raises(ValueError, match="line 5"):
        read_pitch(written(tmp_path, "a.csv", table + "9,0\n"))


def test_column_names_may_join_their_words_in_any_way(tmp_path):
    (tmp_path / "a.csv").write_text("Start-Time,end_s,Text,SpeakerID\n0,1,It works.,Ann\n")
    assert read_transcript(tmp_path / "a.csv") == {"Ann": [("It works.", 0, 1)]}
