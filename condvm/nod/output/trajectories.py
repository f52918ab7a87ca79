"""Write head motion as a joint's angles: CSV, BVH, glTF, or a ROS JointTrajectory in YAML.

By default positive pitch is chin down. That is a right-handed turn about the axis that points to
the head's left: +X for a figure that faces +Z with +Y up, and +Y in ROS.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping

import numpy as np

from condvm.arrays import Array
from condvm.io.atomic import atomic_path
from condvm.io.paths import FilePath, check_suffix
from condvm.nod.motion.head import check_range
from condvm.nod.output.gltf import gltf_bytes
from condvm.nod.pipeline import Motion

TRAJECTORIES = (".csv", ".bvh", ".glb", ".gltf", ".vrma", ".yaml", ".yml")
#: A robot's joints are taken to start within this many degrees of zero.
START_RANGE = 90.0

_SKELETON = """\
HIERARCHY
ROOT Root
{{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT {joint}
  {{
    OFFSET 0 10 0
    CHANNELS 3 Zrotation Xrotation Yrotation
    End Site
    {{
      OFFSET 0 20 0
    }}
  }}
}}
MOTION
Frames: {frames}
Frame Time: {frame:.10g}
"""


def write_trajectory(
    motion: Motion,
    path: FilePath,
    joint: str | None = None,
    ros: int = 2,
    *,
    fps: float = 50,
    rest: float = 0.0,
    down: str = "positive",
    hold: Mapping[str, float] | None = None,
    lead_in: float | None = None,
) -> None:
    """Write the motion for a robot or an avatar, in the format that the suffix of `path` names.

    Parameters
    ----------
    motion : Motion
    path : path
        ``.csv`` or ``.bvh``, in degrees. ``.glb``, ``.gltf`` or ``.vrma``, a VRM animation.
        ``.yaml``, a ROS JointTrajectory in radians.
    joint : str, optional
        The joint's name: by default "head_pitch" in ROS, and "Head" elsewhere.
    ros : {1, 2}, default 2
        The two versions spell the fields of a duration differently.
    fps, rest, down
        The frame rate, the angle at rest and the sign, as for `Motion.sample`.
    hold : mapping from str to float, optional
        ROS: the controller's other joints, and the degrees at which each is held. A controller
        refuses a trajectory that does not name them all.
    lead_in : float, optional
        ROS: the seconds in which the head first moves to rest; the speech should start that much
        later. By default, enough to get there within the speed limit from any angle up to 90°.

    Examples
    --------
    >>> from condvm.nod import generate
    >>> motion = generate([("It works.", 0, 1)])
    >>> write_trajectory(motion, "nods.vrma", fps=30)  # doctest: +SKIP
    >>> write_trajectory(motion, "nods.yaml", "head_tilt", hold={"head_pan": 0})  # doctest: +SKIP
    """
    suffix, hold = check_suffix(path, TRAJECTORIES), hold or {}
    check_options(hold, joint, ros, lead_in)
    times, angles = motion.sample(fps, rest, down)
    if suffix == ".csv":
        content = "".join(csv_lines(times, angles)).encode()
    elif suffix == ".bvh":
        skeleton = _SKELETON.format(joint=joint or "Head", frames=len(angles), frame=1 / fps)
        content = (skeleton + "".join(f"0 0 0 0 0 0 0 {a:z.4f} 0\n" for a in angles)).encode()
    elif suffix in (".yaml", ".yml"):
        if lead_in is None:
            # Controllers join two points at rest by a cubic, whose top speed is 1.5 times its mean.
            distance = START_RANGE + max(map(abs, [rest, *hold.values()]))
            lead_in = max(math.ceil(15 * distance / motion.style.robot.max_speed), 1) / 10
        lines = _ros_lines(times + lead_in, angles, joint or "head_pitch", hold, ros)
        content = "".join(lines).encode()
    else:
        content = gltf_bytes(times, angles, joint or "Head", binary=suffix != ".gltf")
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def check_options(
    hold: Mapping[str, float], joint: str | None = None, ros: int = 2, lead_in: float | None = None
) -> None:
    """Refuse what would break the file that it is written into."""
    for name in [*hold] if joint is None else [joint, *hold]:
        if not re.fullmatch(r"[\w:./-]+", name):
            raise ValueError(f"a joint's name takes letters, digits and _ : . / -, unlike {name!r}")
    for name, angle in hold.items():
        if name == (joint or "head_pitch"):
            raise ValueError(f"{name} is the joint that nods, so it cannot be held")
        check_range(f"the angle of {name}", angle, -360, 360)
    if ros not in (1, 2):
        raise ValueError(f"ros must be 1 or 2, not {ros!r}")
    if lead_in is not None and not 0 < lead_in <= 3600:
        raise ValueError(f"the lead-in must be above 0 and at most 3,600 seconds, not {lead_in:g}")


def csv_lines(times: Array, angles: Array) -> Iterator[str]:
    """Yield the lines of the CSV file."""
    yield "time_s,pitch_deg\n"
    digits = 2 if np.isclose(times[1], round(times[1], 2)) else 6
    for time, angle in zip(times.tolist(), angles.tolist(), strict=True):
        yield f"{time:.{digits}f},{angle:z.4f}\n"


def _ros_lines(
    times: Array, degrees: Array, joint: str, hold: Mapping[str, float], ros: int
) -> Iterator[str]:
    sec, nanosec = ("sec", "nanosec") if ros == 2 else ("secs", "nsecs")
    yield f"# trajectory_msgs/JointTrajectory, in radians. The speech starts at {times[0]:g} s.\n"
    yield f'header: {{stamp: {{{sec}: 0, {nanosec}: 0}}, frame_id: ""}}\n'
    yield f"joint_names: {json.dumps([joint, *hold], ensure_ascii=False)}\npoints:\n"
    held, still = "".join(f", {math.radians(a):z.6f}" for a in hold.values()), ", 0.0" * len(hold)
    angles = np.radians(degrees)
    # Controllers refuse a trajectory that ends in motion.
    speeds = np.pad(np.gradient(angles, times[1] - times[0])[1:-1], 1)
    for time, angle, speed in np.column_stack([times, angles, speeds]).tolist():
        whole, part = divmod(round(time * 1e9), 10**9)
        yield (
            f"- {{positions: [{angle:z.6f}{held}], velocities: [{speed:z.6f}{still}], "
            f"time_from_start: {{{sec}: {whole}, {nanosec}: {part}}}}}\n"
        )
