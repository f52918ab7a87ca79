"""A versioned file of plain values and arrays, which runs no code when it is read.

The file is a zip archive: ``contents.json`` holds the structure, and each array is a ``.npy``
member. An object is rebuilt only if the reader lists its class.
"""

import json
import math
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import IO, Any

import numpy as np
from scipy import sparse

from condvm import __version__
from condvm.arrays import Array
from condvm.io.atomic import atomic_path
from condvm.io.paths import FilePath, open_binary

CONTENTS = "contents.json"
#: An archive may unpack to this many bytes, a hundred times a large exact model.
LARGEST_CONTENT = 2**34


@dataclass(frozen=True)
class Codec:
    """How the objects of one class turn into storable values and back."""

    cls: type
    state: Callable[[Any], Any]
    rebuild: Callable[[Any], Any]

    @classmethod
    def of_dataclass(cls, kind: type) -> "Codec":
        """Store a dataclass as its fields. A field added later needs a default."""
        return cls(
            kind,
            lambda value: {part.name: getattr(value, part.name) for part in fields(value)},
            lambda state: kind(**state),
        )


@dataclass(frozen=True)
class Format:
    """One kind of archive.

    It holds None, booleans, numbers, strings, lists, tuples, dicts, NumPy arrays, sparse
    matrices (read back as CSR arrays) and objects of the classes in `codecs`, nested freely.

    Attributes
    ----------
    name : str
        What the file is, such as ``"condvm model"``; it is stored, and used in messages.
    version : int
        Written to each file. Files of a higher version are refused.
    codecs : mapping from str to Codec
        Each key is stored in place of its class, and so must never change.
    from_arrays : function, optional
        Rebuilds a file that is a plain ``.npz``, from the JSON in its member ``header`` and a
        dict of its arrays. The first phrase models were such files.
    """

    name: str
    version: int
    codecs: Mapping[str, Codec]
    from_arrays: Callable[[dict[str, Any], dict[str, Array]], Any] | None = None

    def write(self, content: Any, path: FilePath) -> None:
        """Write `content` to `path`, atomically. Equal contents give equal bytes."""
        arrays: list[Array] = []
        head = {"format": self.name, "version": self.version, "written_by": f"condvm {__version__}"}
        text = json.dumps({**head, "content": self._pack(content, arrays)}, allow_nan=False)
        with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            with _new_member(archive, CONTENTS) as member:
                member.write(text.encode())
            for number, array in enumerate(arrays):
                with _new_member(archive, f"{number}.npy", array) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)

    def read(self, path: FilePath) -> Any:
        """Return the content of `path`; a foreign, damaged or newer file is a ValueError."""
        with open_binary(path) as file:
            if (start := file.read(2)) != b"PK":
                hint = "; it looks like a pickle, which could run code" * start.startswith(b"\x80")
                raise ValueError(f"{path} is {'not a ' + self.name if start else 'empty'}{hint}")
            try:
                with zipfile.ZipFile(file) as archive:
                    if not (refusal := self._refusal(archive)):
                        return self._content(archive)
            except MemoryError:
                raise
            except Exception as error:  # Damaged bytes make libraries raise errors of every type.
                refusal = f"is damaged or cut short ({error}); copy or make it again"
        raise ValueError(f"{path} {refusal}")

    def recognises(self, path: FilePath) -> bool:
        """Say whether `path` is of this format, in a version that this release reads."""
        with suppress(Exception), zipfile.ZipFile(path) as archive:
            return not self._refusal(archive)
        return False

    def _refusal(self, archive: zipfile.ZipFile) -> str:
        """Say why a sound archive is not for this reader, or return "" if it is."""
        if sum(member.file_size for member in archive.infolist()) > LARGEST_CONTENT:
            return f"unpacks to over the limit of {LARGEST_CONTENT >> 30} GB"
        head = _head(archive)
        if (other := head.get("format")) != self.name:
            return f"is not a {self.name}" + (f"; it is a {other}" if other else "")
        if head["version"] > self.version:
            return (
                f"was written by {head.get('written_by', 'a later release')} in format version "
                f"{head['version']}, and condvm {__version__} reads up to version {self.version}; "
                "upgrade condvm"
            )
        return ""

    def _content(self, archive: zipfile.ZipFile) -> Any:
        head = _head(archive)
        if self.from_arrays and "content" not in head:
            names = [name.removesuffix(".npy") for name in archive.namelist()]
            return self.from_arrays(head, {name: _array(archive, name) for name in names})
        builders = {**_BUILDERS, "array": lambda name: _array(archive, name)}
        builders |= {tag: codec.rebuild for tag, codec in self.codecs.items()}
        return _unpack(head["content"], builders)

    def _pack(self, value: Any, arrays: list[Array]) -> Any:
        """Return `value` as JSON, in which every object is ``{tag: payload}``."""

        def each(values: Any) -> list[Any]:
            return [self._pack(item, arrays) for item in values]

        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return each(value)
        if isinstance(value, tuple):
            return {"tuple": each(value)}
        if isinstance(value, dict):
            return {"dict": [each(pair) for pair in value.items()]}
        if sparse.issparse(value):
            value = sparse.csr_array(value)
            return {"csr": each([value.data, value.indices, value.indptr, value.shape])}
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject:
                return {"objects": each([value.ravel().tolist(), value.shape])}
            arrays.append(value)
            return {"array": len(arrays) - 1}
        for tag, codec in self.codecs.items():
            if type(value) is codec.cls:
                return {tag: self._pack(codec.state(value), arrays)}
        raise TypeError(f"a {self.name} cannot hold a {type(value).__name__}")


def _unpack(value: Any, builders: Mapping[str, Callable[[Any], Any]]) -> Any:
    if isinstance(value, list):
        return [_unpack(item, builders) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, payload),) = value.items()
    if tag not in builders:
        raise ValueError(f"it holds an unknown kind of object, {tag!r}")
    return builders[tag](_unpack(payload, builders))


def _array(archive: zipfile.ZipFile, name: str | int) -> Array:
    """Return the member ``name.npy``, which must hold no Python objects."""
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # Reading to the end also verifies the checksum.
            raise ValueError("an array is longer than its header says")
        return array


def _head(archive: zipfile.ZipFile) -> dict[str, Any]:
    if CONTENTS in (members := archive.namelist()):
        return json.loads(archive.read(CONTENTS))
    return json.loads(str(_array(archive, "header"))) if "header.npy" in members else {}


def _new_member(archive: zipfile.ZipFile, name: str, array: Array | None = None) -> IO[bytes]:
    member = zipfile.ZipInfo(name)  # Its date is fixed.
    # Deflating is slow, and gains little on long floats unless many of them are zero.
    if array is None or array.dtype.char not in "fd" or 2 * np.count_nonzero(array) < array.size:
        member.compress_type = zipfile.ZIP_DEFLATED
    return archive.open(member, "w", force_zip64=array is not None and array.nbytes > 2**30)


def _csr(parts: list[Any]) -> Any:
    matrix = sparse.csr_array(tuple(parts[:3]), shape=parts[3])
    matrix.check_format(full_check=True)  # SciPy's compiled loops trust the indices.
    return matrix


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "tuple": tuple,
    "dict": dict,
    "csr": _csr,
    "objects": lambda parts: np.fromiter(parts[0], object).reshape(parts[1]),
}
