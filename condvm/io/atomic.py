"""Replace a file all at once, or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from condvm.io.paths import FilePath, check_output


@contextmanager
def atomic_path(path: FilePath) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block succeeds.

    The scratch path ends as `path` does, for writers that choose a format by suffix.
    """
    check_output(path)
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # A pipe or a device is written to, never replaced.
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def save_figure(figure: Any, path: FilePath) -> None:
    """Write a Matplotlib figure atomically, in the format of the suffix, or as PNG without one."""
    with atomic_path(path) as scratch:
        # Left to choose, Matplotlib would add a suffix, and so write beside the scratch file.
        figure.savefig(scratch, format=Path(path).suffix[1:] or "png")
