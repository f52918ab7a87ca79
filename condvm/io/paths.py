"""Paths that users give."""

import os
from pathlib import Path
from typing import IO, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]
PICTURES = (".png", ".svg", ".pdf")


def open_binary(path: FilePath) -> IO[bytes]:
    """Open a file to read, or say in plain words why that fails."""
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise type(error)(f"cannot read {path}: {str(error.strerror).lower()}") from None


def check_output(path: FilePath, *inputs: FilePath) -> None:
    """Refuse, before any long work, a path that cannot be written or that is one of `inputs`."""
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if target.exists() and not target.is_file():
        return
    if target.exists() and any(Path(one).exists() and target.samefile(one) for one in inputs):
        raise ValueError(f"{path} is also an input, and would be lost; choose another output")
    if not os.access(target.resolve().parent, os.W_OK):
        raise PermissionError(f"cannot write {path}: its folder is missing or read-only")


def check_suffix(path: FilePath, suffixes: tuple[str, ...]) -> str:
    """Return an output's suffix in lower case, if it is one of `suffixes`."""
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        raise ValueError(f"cannot write {path}: its name must end in {', '.join(suffixes)}")
    return suffix
