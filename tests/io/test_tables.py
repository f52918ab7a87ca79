import io
import os
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from xopen import xopen

from condvm.io import binary, opening
from condvm.io.tables import read_blocks, read_table

X = np.random.default_rng(0).normal(size=(600, 2))
FRAME = pd.DataFrame(X, columns=["1", "2"]).assign(a=0, b=0, c=0)
WRITERS = {
    "csv": lambda file: FRAME.to_csv(file, index=False),
    "parquet": lambda file: FRAME.to_parquet(file),
    "npy": lambda file: np.save(file, X),
    "fortran": lambda file: np.save(file, np.asfortranarray(X.astype(">f8"))),
    "records": lambda file: np.save(file, FRAME.to_records()),
    "npz": lambda file: np.savez_compressed(file, X=X, y=X[:, 0] > 0),
}


def written(tmp_path, kind, compression):
    content, path = io.BytesIO(), tmp_path / f"data.{compression}"
    WRITERS[kind](content)
    if compression == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("data", content.getvalue())
    else:
        with xopen(path, "wb", threads=0) as file:
            file.write(content.getvalue())
    return path.rename(tmp_path / "data")


@pytest.mark.parametrize("compression", ["plain", "gz", "bz2", "xz", "zst", "zip"])
@pytest.mark.parametrize("kind", WRITERS)
def test_the_content_tells_the_format(tmp_path, monkeypatch, kind, compression):
    monkeypatch.setattr(binary, "BLOCK_CELLS", 1)
    path = written(tmp_path, kind, compression)
    table = read_table(path)
    np.testing.assert_array_equal(np.transpose([table.numbers("1"), table.numbers("2")]), X)
    assert table.where(599).endswith("line 601" if kind == "csv" else "row 600")
    if (kind, compression) != ("csv", "plain"):
        path.write_bytes(path.read_bytes()[:-200])
        with pytest.raises(ValueError, match=r"data is.* cut short"):
            read_table(path)


@pytest.mark.parametrize("name", ["[ab].csv", "it's; drop.csv", "~", "-", "plain.csv.gz"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("x,y\nwrong,file\n")
    (tmp_path / name).write_text('"x""); --",*\n1,2\n')
    assert read_table(name).text('x"); --') == ["1"]


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
@pytest.mark.parametrize("compression", ["plain", "gz"])
def test_a_pipe_is_read(tmp_path, compression):
    content = written(tmp_path, "csv", compression).read_bytes()
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[content], daemon=True).start()
    assert len(read_table(tmp_path / "pipe")) == len(X)


def workbook(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("[Content_Types].xml", "")


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda file: np.save(file, np.array([[{}]])), "Python objects"),
        (lambda file: np.savez(file, X=np.array([[{}]])), "Python objects"),
        (lambda file: np.save(file, np.zeros((2, 2, 2))), r"shape \(2, 2, 2\)"),
        (lambda file: np.savez(file, a=X, b=X), "name them X and y"),
        (lambda file: np.savez(file, X=X, y=[1]), "600 rows, but y"),
        (lambda file: pd.DataFrame({"1": [[1, 2]]}).to_parquet(file), "holds list"),
        (workbook, "cannot be read as a workbook"),
    ],
)
def test_what_is_no_table_is_named(tmp_path, write, cause):
    with (tmp_path / "data").open("wb") as file:
        write(file)
    with pytest.raises(ValueError, match=cause):
        read_table(tmp_path / "data").numbers("1")


def test_a_workbook_reads_as_its_csv_would(tmp_path):
    frame = pd.DataFrame({"n": [1, 2.5, None], "code": ["007", 'a,"b"\nc', 12], "ok": True})
    frame["day"] = pd.to_datetime(["1970-01-02 00:00", "1970-01-03 12:00", None])
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        pd.DataFrame({"Read me": ["first"]}).to_excel(book, sheet_name="Notes", index=False)
    table = read_table(path)
    np.testing.assert_array_equal([table.numbers("n"), table.days("day")], [[1, 2.5, np.nan]] * 2)
    assert table.text("code") == ["007", 'a,"b"\nc', "12"] and table.lines[0] == 4
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame({"n": ["#DIV/0!"], "b": 1}).to_excel(book, sheet_name="More", index=False)
    with pytest.raises(ValueError, match="has the sheets 'Data', 'Notes', 'More'"):
        read_table(path)
    with pytest.raises(ValueError, match="line 2, column 'n': '#DIV/0!'"):
        read_table(path, sheet="More").numbers("n")


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "CHUNK_CHARACTERS", 10)
    monkeypatch.setattr(opening, "LEAST_LINES", 0)
    monkeypatch.setattr(opening, "LONGEST_LINE", 100)
    (tmp_path / "data").write_text("a,b\n" + "1" * 200)
    with pytest.raises(ValueError, match="line 2 is longer than 100"):
        read_table(tmp_path / "data")


@pytest.mark.parametrize("base", [0, 1])
def test_libsvm_indices_stay_as_written_in_every_block(tmp_path, monkeypatch, base):
    monkeypatch.setattr(opening, "CHUNK_CHARACTERS", 300)
    monkeypatch.setattr(opening, "LEAST_LINES", 0)
    rows, y = np.where(X > 0, X, 0).round(3), np.arange(len(X)) % 3
    dump_svmlight_file(rows, y, str(tmp_path / "data"), zero_based=not base, comment="a note")
    blocks = list(read_blocks(tmp_path / "data"))
    for block in blocks:
        block.matrix.resize(len(block), 2 + base)
    assert len(blocks) > 5
    np.testing.assert_allclose(sparse.vstack([b.matrix for b in blocks]).toarray()[:, base:], rows)
    np.testing.assert_array_equal(np.concatenate([b.numbers("label") for b in blocks]), y)


@pytest.mark.parametrize(
    "line",
    [
        "1 2:1 1:1",
        "1 1:1 1:2",
        "1 1:nan",
        "1 1:0,5",
        "cat 1:1",
        "1 1:1 2",
        "1 1:1:1",
        "1 -1:1",
        "1 1.5:1",
        "1 99999999:1",
        "1 99999999999999:1",
    ],
)
def test_a_bad_libsvm_line_is_named(tmp_path, line):
    (tmp_path / "data").write_text(f"+1 1:1\n\n-1 2:1 # fine\n{line}\n+1 1:1\n")
    with pytest.raises(ValueError, match=f"data, line 4: cannot read '{line}'"):
        list(read_blocks(tmp_path / "data"))


def test_libsvm_rows_are_read_as_scikit_learn_reads_them(tmp_path):
    text = "+1 qid:3 1:+.5\t4:0  7:-1E-3 \r\n-1\n 2.5e0 0:1. # 9:9\n"
    (tmp_path / "data").write_bytes(text.encode())
    [block], (rows, y) = read_blocks(tmp_path / "data"), load_svmlight_file(tmp_path / "data")
    assert block.matrix.toarray().tolist() == rows.toarray().tolist()
    assert block.numbers("label").tolist() == y.tolist()


def test_a_damaged_numpy_header_is_named(tmp_path):
    np.save(path := tmp_path / "rows.npy", np.zeros((30, 3)))
    path.write_bytes(path.read_bytes().replace(b"}", b" ", 1))
    with pytest.raises(ValueError, match=r"rows\.npy is cut short"):
        read_table(path)
