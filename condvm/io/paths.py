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
    if not (folder := target.resolve().parent).is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"cannot write {path}: its folder is read-only")


def check_replaceable(path: FilePath, suffix: str) -> None:
    """Refuse to replace a file of another kind: ``-o *.csv`` names a file of data."""
    target = Path(path)
    if target.is_file() and target.stat().st_size and target.suffix.lower() != suffix:
        raise ValueError(f"{path} exists and is not a {suffix}; remove it or choose another -o")


def check_suffix(path: FilePath, suffixes: tuple[str, ...]) -> str:
    """Return an output's suffix in lower case, if it is one of `suffixes`."""
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        raise ValueError(f"cannot write {path}: its name must end in {', '.join(suffixes)}")
    return suffix
