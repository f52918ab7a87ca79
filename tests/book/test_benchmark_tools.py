"""The loaders convert small files of the published layouts, and run_all runs what it finds."""

import bz2
import io

import numpy as np
import pytest
from sklearn import datasets


@pytest.fixture
def public(script, tmp_path, monkeypatch):
    def offline(url, timeout):
        raise OSError(f"offline: {url}")

    monkeypatch.setattr("urllib.request.urlopen", offline)
    (tmp_path / "downloads").mkdir()
    return script("tests/benchmarks/public_data.py")


def converted(public, folder, name):
    assert public.main([str(folder), name]) is None
    with np.load(folder / "svm" / f"{name}.npz") as file:
        data = dict(file)
    return data, (data["X_train"] - data["offset"]) / data["scale"]


def test_an_official_split_keeps_its_order_and_width(public, tmp_path):
    (tmp_path / "downloads/ijcnn1.bz2").write_bytes(bz2.compress(b"1 1:0.5 22:2\n-1 2:1\n"))
    (tmp_path / "downloads/ijcnn1.t.bz2").write_bytes(bz2.compress(b"-1 3:4\n"))
    data, X = converted(public, tmp_path, "ijcnn1")
    assert X[:, [0, 1, 21]].tolist() == [[0.5, 0, 2], [0, 1, 0]]
    assert data["X_test"].shape == (1, 22) and data["X_test"][0, 2] == 4
    assert data["y_train"].tolist() == [1, -1] and data["y_test"].tolist() == [-1]


def test_a_single_file_is_split_with_its_labels(public, tmp_path):
    lines = [f"{1 + (i >= 20)} 1:{i} 2:255 3:0\n" for i in range(50)]
    (tmp_path / "downloads/skin_nonskin").write_text("".join(lines))
    data, X = converted(public, tmp_path, "skin")
    assert sorted([*data["X_train"][:, 0], *data["X_test"][:, 0]]) == list(range(50))
    assert len(X) == 40 and (X[:, 1] == 1).all()
    assert (data["y_train"] == np.where(data["X_train"][:, 0] >= 20, 1, -1)).all()


def test_regression_is_standardised_on_the_training_rows(public, tmp_path):
    for part, size in {"train": 10, "test": 30}.items():
        X = np.random.default_rng(size).normal(5, 3, (size, 8))
        np.savetxt(tmp_path / f"downloads/kin40k_{part}_data.asc", X)
        np.savetxt(tmp_path / f"downloads/kin40k_{part}_labels.asc", 7 * X[:, 0])
    data, X = converted(public, tmp_path, "kin40k")
    assert X.shape == (32, 8) and np.allclose(X.mean(axis=0), 0) and np.allclose(X.std(axis=0), 1)
    assert np.allclose(data["y_train"], X[:, 0])
    assert np.allclose(data["y_test"], ((data["X_test"] - data["offset"]) / data["scale"])[:, 0])


def test_words_become_marks_and_attacks_are_positive(public, tmp_path, monkeypatch):
    X = np.array([[i, b"tcp", [b"http", b"ftp"][i % 2], b"SF", 0.0] for i in range(20)], object)
    y = np.array([b"normal.", b"smurf."] * 10, object)
    monkeypatch.setattr(datasets, "fetch_kddcup99", lambda **_: (X, y))
    data, scaled = converted(public, tmp_path, "kdd99")
    assert scaled.shape == (16, 6) and scaled.min() == 0 and scaled.max() == 1
    assert (data["y_train"] == 2 * (data["X_train"][:, 0] % 2) - 1).all()


def test_covtype_is_a_sample_with_class_2_against_the_rest(public, tmp_path, monkeypatch):
    y = np.arange(500) % 5 + 1
    monkeypatch.setattr(datasets, "fetch_covtype", lambda **_: (10.0 * y[:, None], y))
    data, X = converted(public, tmp_path, "covtype")
    assert len(X) == 64 and ((data["y_train"] == 1) == np.isclose(X[:, 0], 0.25)).all()


def test_svmguide1_becomes_csv_with_the_label_first(public, tmp_path):
    for name in ("svmguide1", "svmguide1.t"):
        (tmp_path / "downloads" / name).write_text("1 1:2.617300e+01 2:5 3:-0.1894697 4:1\n")
    assert public.main([str(tmp_path), "svmguide1"]) is None
    lines = (tmp_path / "svm/svmguide1-test.csv").read_text().splitlines()
    assert lines == ["0,1,2,3,4", "1,26.173,5,-0.1894697,1"]


def test_a_download_is_kept(script, tmp_path, monkeypatch):
    monkeypatch.setattr("urllib.request.urlopen", lambda url, timeout: io.BytesIO(b"corpus"))
    assert script("tests/benchmarks/public_data.py").main([str(tmp_path), "ami"]) is None
    assert [path.read_bytes() for path in tmp_path.glob("*/*.zip")] == [b"corpus"] * 2


def test_a_failed_download_is_named_and_harms_nothing(public, tmp_path):
    (tmp_path / "svm").mkdir()
    (tmp_path / "svm/w8a.npz").write_text("mine")
    assert public.main([str(tmp_path), "a9a", "w8a"]).startswith("a9a: offline")
    assert [path.read_text() for path in tmp_path.glob("*/*")] == ["mine"]


def test_run_all_goes_on_after_a_failure_and_names_it(script, tmp_path, capfd):
    programs = {"second": "print('late')", "first": "print('early')", "bad": "exit(1)"}
    for name, line in programs.items():
        (tmp_path / f"{name}.py").write_text(f"if __name__ == '__main__': {line}")
    (tmp_path / "harness.py").write_text("print('never')")
    assert script("tests/benchmarks/run_all.py").main([], tmp_path).endswith(": bad")
    printed = [line for line in capfd.readouterr().out.splitlines() if "==" not in line]
    assert printed == ["early", "late"]
