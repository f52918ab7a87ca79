"""`condvm nod`: speech to head motion, and `nod train` and `nod fit` for a user's own data."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from condvm.cli._data import given
from condvm.io.paths import PICTURES, check_output, check_replaceable, check_suffix

SIGNS = ("positive", "negative")
LIMITS = {
    "max_down": ("DEG", "the furthest that the chin may go down (default: 20)"),
    "max_up": ("DEG", "the furthest that it may go up (default: 10)"),
    "max_speed": ("DEG/S", "the neck's top speed (default: 120)"),
    "max_frequency": ("HZ", "the quickest nod (default: 5)"),
}


def add_parser(commands: Any) -> None:
    # argparse cannot let a file's name stand where a subcommand may, so this parser knows no
    # options and hands every word on.
    parser = commands.add_parser(
        "nod", help="turn speech into head motion", add_help=False, prefix_chars="\0"
    )
    parser.add_argument("words", nargs=argparse.REMAINDER)
    parser.set_defaults(run=_dispatch)


def _dispatch(args: argparse.Namespace) -> None:
    if args.words[:1] == ["train"]:
        _train(_train_parser().parse_args(args.words[1:]))
    elif args.words[:1] == ["fit"]:
        _fit(_fit_parser().parse_args(args.words[1:]))
    else:
        _generate(_generate_parser().parse_args(args.words))


def _generate_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="condvm nod",
        description="Turn a recording or a timed transcript into the nods of whoever speaks: "
        "the pitch of a head, frame by frame.",
        epilog="'condvm nod train' learns phrase classes from your own labels, and "
        "'condvm nod fit' fits the nods to your own head recordings. Each has its --help.",
    )
    add = parser.add_argument
    add("speech", help="a recording, or a transcript: .srt, .vtt, or .tsv with start, end and text")
    add(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="FILE",
        help=".html (a player), .json (phrases and nods), .csv or .bvh (degrees), .vrma, .glb or "
        ".gltf (avatars), .yaml (ROS JointTrajectory, radians), .png, .svg or .pdf (timeline), "
        ".gif (animation); may be repeated (default: CSV on standard output)",
    )
    add = parser.add_argument_group("speech").add_argument
    add("--language", choices=("en", "ja"), help="default: told from the speech")
    add("--speaker", metavar="NAME", help="one of the transcript's speakers (default: all)")
    add("--audio", metavar="FILE", help="the transcript's sound, for the player and for hums")
    add("--whisper", dest="model", help="the recogniser's name or folder (default: small)")
    add("--classifier", metavar="FILE", help="a model from 'condvm nod train'")
    add = parser.add_argument_group("motion").add_argument
    for name, (unit, meaning) in LIMITS.items():
        add(f"--{name.replace('_', '-')}", type=float, metavar=unit, help=meaning)
    add("--intensity", type=float, metavar="X", help="scales every nod (default: 1)")
    add("--seed", type=int, metavar="N", help="another seed gives other nods")
    add("--laws", metavar="FILE", help="laws from 'condvm nod fit'")
    add("--fixed", action="store_true", help="the baseline: the same nod at every chance")
    add = parser.add_argument_group("output").add_argument
    add("--fps", type=float, metavar="N", help="frames a second (default: 50)")
    add("--rest", type=float, metavar="DEG", help="the angle at rest (default: 0)")
    add("--down", choices=SIGNS, help="the sign of chin down (default: positive)")
    add("--joint", metavar="NAME", help="default: head_pitch in ROS, else Head")
    add("--ros", type=int, choices=(1, 2), help="the ROS version (default: 2)")
    add(
        "--hold",
        type=_held_joint,
        action="append",
        default=[],
        metavar="JOINT[=DEG]",
        help="ROS: another joint of the controller, held still at 0 or DEG; may be repeated",
    )
    add(
        "--lead-in",
        type=float,
        metavar="SECONDS",
        help="ROS: the time to reach rest before the speech starts (default: from --max-speed)",
    )
    add("--compare", action="store_true", help="the player opens with the fixed nod beside ours")
    add(
        "--window",
        type=float,
        nargs=2,
        metavar=("START", "END"),
        help="the seconds that pictures show (default: all, and a minute in a .gif)",
    )
    return parser


def _held_joint(word: str) -> tuple[str, float]:
    name, _, angle = word.partition("=")
    try:
        return name, float(angle or 0)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{word!r} is not as in head_pan=15") from None


def _generate(args: argparse.Namespace) -> None:
    from condvm import nod
    from condvm.nod import Laws, PhraseClassifier, Robot, Style, generate
    from condvm.nod.output.trajectories import TRAJECTORIES, check_options, csv_lines

    for path in args.output:
        check_output(path, *filter(None, [args.speech, args.audio, args.classifier, args.laws]))
        check_suffix(path, (".html", ".json", *TRAJECTORIES, *PICTURES, ".gif"))
    # Recognition may take an hour, so whatever can be refused is refused before it.
    frames = given(args, "fps", "rest", "down")
    joints = given(args, "joint", "ros", "lead_in")
    nod.perform([]).sample(**frames)
    check_options(dict(args.hold), **joints)
    if args.window and not 0 <= args.window[0] < args.window[1]:
        raise ValueError("--window takes a start of 0 or more, and a later end")
    laws = Laws.load(args.laws) if args.laws else Laws.default()
    style = Style(Robot(**given(args, *LIMITS)), laws, **given(args, "intensity", "seed", "fixed"))
    motion = generate(
        args.speech,
        style,
        classifier=PhraseClassifier.load(args.classifier) if args.classifier else None,
        recogniser=nod.Whisper(**given(args, "model"), progress=True),
        **given(args, "language", "speaker", "audio"),
    )
    if not args.output:
        sys.stdout.writelines(csv_lines(*motion.sample(**frames)))
    for path in args.output:
        if (suffix := Path(path).suffix.lower()) in TRAJECTORIES:
            nod.write_trajectory(motion, path, hold=dict(args.hold), **joints, **frames)
        elif suffix == ".html":
            nod.save_player(motion, path, args.compare)
        elif suffix == ".json":
            nod.write_events(motion, path)
        else:
            from condvm.nod.output.plots import save_animation, save_timeline

            (save_timeline if suffix in PICTURES else save_animation)(motion, path, args.window)
    _report(f"{_census(motion.phrases)}; {len(motion.nods):,} nods in {motion.times[-1]:.1f} s")


def _train_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="condvm nod train", description="Train a phrase classifier, for --classifier."
    )
    add = parser.add_argument
    add(
        "phrases",
        help="a table with the columns text and label (kg, bc, o, or the ten dialogue tags), and "
        "if known start, end, speaker and recording; or AMI's zip of manual annotations",
    )
    add("-o", "--output", required=True, metavar="FILE", help="the model to write, a .npz")
    add("--language", choices=("en", "ja"), help="default: told from the text")
    add("--credit", default="", metavar="TEXT", help="a note on the data, kept in the model")
    return parser


def _train(args: argparse.Namespace) -> None:
    from condvm.nod import PhraseClassifier, read_labelled
    from condvm.nod.phrases import ami

    check_output(args.output, args.phrases)
    check_replaceable(args.output, ".npz")
    if ami.is_corpus(args.phrases):
        tracks, language = list(ami.read_acts(args.phrases, "train").values()), "en"
        args.credit = args.credit or ami.CREDIT
    else:
        tracks, language = read_labelled(args.phrases, args.language)
    classifier = PhraseClassifier.fit(tracks, language, args.credit)
    classifier.save(args.output)
    learned = "text and timing" if classifier.by_timing else "text"
    _report(f"learned the {learned} of {_census([p for track in tracks for p in track])}")


def _fit_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="condvm nod fit", description="Fit the laws of nodding to a head, for --laws."
    )
    add = parser.add_argument
    add("angles", nargs="+", help="tables with the columns time (seconds) and pitch (degrees)")
    add("-o", "--output", required=True, metavar="FILE", help="the laws to write, a .json")
    # Trackers differ, and the wrong sign would quietly fit the lifts of the head.
    add("--down", required=True, choices=SIGNS, help="the sign of chin down")
    add("--column", default="pitch", metavar="NAME", help="the angle's column (default: pitch)")
    add("--rate", type=float, metavar="HZ", help="frames a second, in place of a time column")
    add("--radians", action="store_true", help="the angles are not in degrees")
    add(
        "--nods",
        nargs="+",
        metavar="FILE",
        help="for each recording, a table of its nods: start, end, and if known label and rhythm "
        "(default: nods are detected)",
    )
    return parser


def _fit(args: argparse.Namespace) -> None:
    import numpy as np

    from condvm.nod import fit_laws, measure_nods
    from condvm.nod.phrases.labelled import read_pitch, read_spans

    check_output(args.output, *args.angles, *(args.nods or []))
    check_replaceable(args.output, ".json")
    if args.nods and len(args.nods) != len(args.angles):
        raise ValueError("--nods takes one table for each recording")
    nods = []
    for index, path in enumerate(args.angles):
        pitch, rate, origin = read_pitch(path, args.column, args.rate)
        if args.radians and np.abs(pitch).max(initial=0) > 2 * np.pi + 0.01:
            raise ValueError(f"{path}: the angles are too large for radians; leave out --radians")
        pitch = np.degrees(pitch) if args.radians else pitch
        if len(pitch) and np.ptp(pitch) < np.pi / 2:
            raise ValueError(f"{path}: the head hardly moves; for radians, add --radians")
        # Trackers that count from 0 to 360 jump where the head passes level.
        pitch = np.unwrap(pitch, period=360) * (1 if args.down == "positive" else -1)
        spans = read_spans(args.nods[index], origin) if args.nods else None
        nods += measure_nods(pitch, rate, spans)
    fit_laws(nods).save(args.output)
    frequency, amplitude = np.mean([(nod.frequency, nod.amplitude) for nod in nods], axis=0)
    _report(f"fitted {len(nods):,} nods: {frequency:.2f} Hz and {amplitude:.1f} degrees on average")


def _census(phrases: Sequence[Any]) -> str:
    counts = Counter(phrase.label for phrase in phrases)
    classes = ", ".join(f"{counts[label]:,} {label}" for label in ("kg", "bc", "o"))
    return f"{len(phrases):,} phrases ({classes})"


def _report(message: str) -> None:
    print(message, file=sys.stderr)
