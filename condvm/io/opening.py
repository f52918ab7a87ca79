"""Open a user's file, compressed or not, and tell its format from its first bytes.

Libraries are handed open files, never names, so no name is taken for a pattern or an address.
"""

import codecs
import io
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import pyarrow as pa
from xopen import xopen

from condvm.io.options import ReadError
from condvm.io.paths import FilePath, open_binary

#: Text is parsed this many characters at a time, which bounds the memory that reading takes.
CHUNK_CHARACTERS = 2**22
#: Chunks with fewer lines are made longer, since each column of a chunk has a fixed cost.
LEAST_LINES = 256
#: One line, or one quoted value, may be this long: a row of a million features fits.
LONGEST_LINE = 2**25
_SIGNATURES = {b"PAR1": "parquet", b"\x93NUMPY": "numpy", b"\xd0\xcf\x11\xe0": "xlsx"}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_RESAVE = "save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')", "--encoding, as in cp1252 or utf-16"


@contextmanager
def opened(
    path: FilePath, format: str | None = None, encoding: str | None = None
) -> Iterator[tuple[str, IO[Any]]]:
    """Yield the kind (``"text"``, ``"xlsx"``, ``"parquet"`` or ``"numpy"``) and the content.

    Text comes decoded, and the binary formats as a real file. Damage that a library meets while
    the block reads is raised as a ValueError that names the file.
    """
    with ExitStack() as stack:
        named = stack.enter_context(open_binary(path))
        # xopen would trust a name's suffix, which browsers keep when they unpack a download.
        raw: IO[bytes] = stack.enter_context(open(named.fileno(), "rb", closefd=False))
        try:
            if not raw.seekable():
                raw = stack.enter_context(_copied(raw))
            stream = stack.enter_context(_uncompressed(raw, path))
            start = stream.read(8)
            stream = stack.enter_context(_uncompressed(raw, path))
            kind = next((k for sign, k in _SIGNATURES.items() if start.startswith(sign)), "text")
            if kind != "text" or start.startswith(b"PK\x03\x04"):
                stream = raw if stream is raw else stack.enter_context(_copied(stream))
                if kind == "text":
                    parts = zipfile.ZipFile(stream).namelist()
                    kind = "xlsx" if _WORKBOOK_PARTS.intersection(parts) else "numpy"
                    stream.seek(0)
            if format and kind != ("text" if format in ("csv", "libsvm") else format):
                raise ValueError(f"{path} holds {kind} data, not {format}; leave out --format")
            if kind == "text":
                yield kind, stack.enter_context(_decoded(stream, encoding or "utf-8"))
            else:
                yield kind, stream
        except UnicodeError:
            fault = f"{path} is not {encoding or 'UTF-8'} text; {_RESAVE[0]}"
            raise ReadError(fault, _RESAVE[1]) from None
        except Exception as error:
            damage = EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile
            # Zstandard's error class lives in another module before Python 3.14.
            if isinstance(error, (*damage, pa.ArrowException)) or "Zstd" in type(error).__name__:
                raise ValueError(f"{path} is damaged or cut short ({error})") from None
            raise


def chunks(text: IO[str], path: FilePath) -> Iterator[tuple[int, str]]:
    """Yield whole lines a few megabytes at a time, each lot with the number of its first line."""
    line = 1
    while chunk := text.read(CHUNK_CHARACTERS):
        if chunk.count("\n", 0, CHUNK_CHARACTERS // 16) < LEAST_LINES // 16:
            chunk += text.read(7 * CHUNK_CHARACTERS)
        rest = text.readline(LONGEST_LINE)
        if len(rest) == LONGEST_LINE:
            line += chunk.count("\n")
            raise ValueError(f"{path}, line {line} is longer than {LONGEST_LINE:,} characters")
        chunk += rest
        if "\0" in chunk:
            line += chunk.count("\n", 0, chunk.index("\0"))
            raise ReadError(f"{path}, line {line} holds a NUL byte; {_RESAVE[0]}", _RESAVE[1])
        yield line, chunk
        line += chunk.count("\n")


def _decoded(stream: IO[bytes], encoding: str) -> IO[str]:
    try:
        name = codecs.lookup(encoding).name
        return io.TextIOWrapper(stream, "utf-8-sig" if name == "utf-8" else name)
    except LookupError:
        raise ValueError(f"{encoding!r} is no encoding; try {_RESAVE[1]}") from None


@contextmanager
def _copied(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def _uncompressed(raw: IO[bytes], path: FilePath) -> IO[bytes]:
    """Return the content of `raw` from its start."""
    raw.seek(0)
    start = raw.read(4)
    raw.seek(0)
    if start == b"PK\x03\x04":
        archive = zipfile.ZipFile(raw)
        names = [n for n in archive.namelist() if not n.startswith("__MACOSX") and n[-1] != "/"]
        if not (_WORKBOOK_PARTS.intersection(names) or all(n.endswith(".npy") for n in names)):
            if len(names) > 1:
                raise ValueError(f"{path} is an archive of {len(names)} files; unpack it first")
            if archive.getinfo(names[0]).flag_bits & 1:
                raise ValueError(f"{path} is protected by a password; unpack it first")
            return archive.open(names[0])
        raw.seek(0)
        return raw
    return xopen(raw, "rb", threads=0)
