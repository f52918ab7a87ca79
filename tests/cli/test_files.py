"""`condvm fit`, `predict` and `score`, as a user runs them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.pipeline import make_pipeline

import condvm
from condvm.cli import main
from condvm.io import opening
from condvm.io.options import ReadOptions
from condvm.tabular import scoring

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"size": RNG.normal(50, 10, 120), "town": RNG.choice(["Oslo", "Lima"], 120)})
SIGNAL = FRAME["size"] + 10 * (FRAME["town"] == "Oslo")
FRAME["sold"] = np.where(SIGNAL + RNG.normal(0, 2, 120) > 55, "Ja, gern", "nö")
LIBSVM = "+1 1:1 2:0.1 3:1\n+1 1:0.9\n-1 2:1 3:1\n-1 1:0.1 2:0.9\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command beside t.csv; return its output, or its one line of error if it `fails`."""
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("t.csv", index=False)

    def run(command, fails=False):
        status, (out, run.err) = main(command.split()), capsys.readouterr()
        assert status == fails, run.err
        return run.err.splitlines()[-1] if fails else out.splitlines()

    return run


def test_labels_are_spelled_as_they_were_and_scored_as_scikit_learn_does(run):
    assert run("fit t.csv --target SOLD -o m")[0].startswith("held-out accuracy")
    assert "Saved m" in run.err
    predicted = run("predict m t.csv")
    assert predicted == condvm.load("m").predict(FRAME).tolist()
    report, right = run("score m t.csv"), (FRAME["sold"] == predicted).sum()
    assert right > 105
    assert report[0] == f"accuracy {right / 120:.2%} ({right} of 120 rows)"
    table = [[int(cell) for cell in line.split()[-2:]] for line in report[-2:]]
    assert table == metrics.confusion_matrix(FRAME["sold"], predicted).tolist()


@pytest.mark.parametrize("classes", [2, 3])
def test_each_class_is_scored_as_scikit_learn_does(run, monkeypatch, classes):
    monkeypatch.setattr(opening, "CHUNK_CHARACTERS", 200)
    monkeypatch.setattr(opening, "LEAST_LINES", 0)
    y = pd.qcut(SIGNAL, classes, labels=False)
    FRAME[["size"]].round().assign(y=y).to_csv("u.csv", index=False)
    run("fit u.csv -o m")
    model, got = condvm.load("m"), json.loads("".join(run("score m u.csv --json")))
    precision, recall, _, rows = metrics.precision_recall_fscore_support(y, model.predict("u.csv"))
    X = np.vstack([X for _, X in model.encoded(model.read("u.csv", ReadOptions()))])
    scores = model.estimator.decision_function(X)
    scores = np.c_[-scores, scores] if classes == 2 else scores
    auc = [metrics.roc_auc_score(y == k, scores[:, k]) for k in range(classes)]
    np.testing.assert_allclose(
        pd.DataFrame(got["classes"]), [rows, precision, recall, auc], atol=1e-3
    )
    monkeypatch.setattr(scoring, "MOST_SCORES", 200)
    thinned = json.loads("".join(run("score m u.csv --json")))
    assert thinned["classes"]["0"]["auc"] == pytest.approx(auc[0], abs=0.1)


def test_residuals_are_summarised_as_scikit_learn_does(run, monkeypatch):
    monkeypatch.setattr(opening, "CHUNK_CHARACTERS", 200)
    monkeypatch.setattr(opening, "LEAST_LINES", 0)
    assert run("fit t.csv -t size -o m --cv 3")[-1].startswith("3 folds: 0.")
    pair = FRAME["size"], np.array(run("predict m t.csv"), float)
    assert run("score m t.csv")[0] == f"R2 {metrics.r2_score(*pair):.4f} (120 rows)"
    got = json.loads("".join(run("score m t.csv --json")))
    assert got["mae"] == pytest.approx(metrics.mean_absolute_error(*pair), rel=1e-4)
    assert got["baseline"]["rmse"] == pytest.approx(np.std(pair[0]))


def test_a_class_that_is_never_predicted_shows_as_the_baseline(run):
    FRAME.assign(sold=np.arange(120) % 20 == 0).to_csv("u.csv", index=False)
    for command in ("fit u.csv -t sold -o m", "score m u.csv"):
        score, baseline, *_ = run(command)
        assert "accuracy 95.00%" in score and baseline.startswith("baseline 95.00%")
        assert "no better than the baseline" in run.err
    run("fit t.csv -t sold -o m")
    assert "no better" not in run.err


def test_carried_columns_stay_as_typed_and_run_no_formula(run):
    run("fit t.csv -t sold -o m --probability")
    Path("new.csv").write_text('ID,size,town\n007,90,Oslo\n"a,b",9,Lima\n=A1,9,Lima\n@ann,9,Lima\n')
    expected = ["ID,prediction", '007,"Ja, gern"', '"a,b",nö', "'=A1,nö", "@ann,nö"]
    assert run("predict m new.csv --carry id") == expected
    assert run("predict m new.csv --carry id --probability")[0] == 'ID,"P(Ja, gern)",P(nö)'


@pytest.mark.parametrize(
    ("option", "value", "written"),
    [
        ("--delimiter", ":", {"sep": ":"}),
        ("--decimal", ",", {"sep": ";", "decimal": ",", "float_format": "%.3f"}),
        ("--encoding", "cp1252", {"encoding": "cp1252"}),
        ("--encoding", "utf-16", {"encoding": "utf-16"}),
        ("--na-values", "-", {"na_rep": "-"}),
        ("--date-format", "%d/%m/%Y", {"date_format": "%d/%m/%Y"}),
    ],
)
def test_an_error_names_the_option_that_reads_the_file(run, option, value, written):
    size = FRAME["size"].round(3).mask(FRAME.index % 9 == 0)
    frame = FRAME.assign(size=size, day=pd.date_range("2024-01-01", periods=120))
    frame.to_csv("clean.csv", index=False)
    frame.to_csv("u.csv", index=False, **written)
    assert option in run("fit u.csv -t sold", fails=True)
    assert run(f"fit u.csv -t sold -o m {option} {value}") == run("fit clean.csv -t sold -o n")
    again = "" if option in ("--na-values", "--date-format") else f"{option} {value}"
    assert (
        run(f"predict m u.csv {again}") == run("predict m clean.csv") == run("predict n clean.csv")
    )


def test_info_says_what_a_model_expects(run):
    FRAME.assign(id=FRAME.index, day="2024-01-31").mask(FRAME == "Lima").to_csv(
        "u.csv", index=False
    )
    score = run("fit u.csv -t sold -o m")
    lines = run("info m")
    assert {"target: sold", "  'town': text; 'Oslo'; some missing", *score} <= set(lines)
    facts = json.loads("".join(run("info m --json")))
    assert facts["columns"]["size"]["range"] == [FRAME["size"].min(), FRAME["size"].max()]
    assert facts["left_out"].keys() == {"id", "day"} and facts["classes"] == ["Ja, gern", "nö"]


@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).parents[1].glob("*/samples/*/*.condvm")),
    ids=lambda p: f"{p.parent.name}-{p.stem}",
)
def test_info_describes_every_stored_sample(capsys, path):
    assert main(["info", str(path)]) == 0 and "vectors: " in capsys.readouterr().out
    assert (
        main(["info", str(path), "--json"]) == 0 and json.loads(capsys.readouterr().out)["kernel"]
    )


def test_info_passes_over_a_pipelines_empty_steps(run):
    model = make_pipeline("passthrough", condvm.ExactSVC()).fit(FRAME[["size"]], FRAME["sold"])
    condvm.save(model, "m")
    assert {"model: ExactSVC", "features: 1", "columns: 'size'"} <= set(run("info m"))


@pytest.mark.parametrize("columns", [["sold", "town", "size"], ["town", "size"]])
def test_columns_match_by_name_in_any_format(run, columns):
    run("fit t.csv -t sold -o m")
    FRAME[columns].assign(extra="?").rename(columns=str.upper).to_csv("u.tsv.gz", sep="\t")
    FRAME[columns].astype({"town": "category"}).to_parquet("u.parquet")
    assert run("predict m u.tsv.gz") == run("predict m u.parquet") == run("predict m t.csv")


def test_a_row_of_totals_is_named_among_categories(run):
    kinds = pd.DataFrame({"kind": pd.Categorical(["a"] * 119 + ["Total"])})
    kinds.join(FRAME).to_parquet("u.parquet")
    assert "row 120 looks like a row of totals" in run("fit u.parquet -t sold", fails=True)


def test_a_file_without_a_header(run):
    FRAME[["sold", "size"]].assign(n=SIGNAL).to_csv("h.csv", index=False, header=False)
    FRAME[["size"]].assign(n=SIGNAL).to_csv("new.csv", index=False, header=False)
    assert "--no-header" in run("fit h.csv -t 1", fails=True)
    run("fit h.csv -t 1 --no-header -o m")
    assert len(run("predict m new.csv")) == 120
    assert run("predict m new.csv") == run("predict m h.csv")


def test_numpy_files(run):
    X, y = np.c_[FRAME["size"], SIGNAL], SIGNAL > 55
    np.savez("train.npz", X=X, y=y.astype(int))
    np.save("joined.npy", np.c_[y, X])
    np.save("new.npy", X)
    run("fit train.npz -o m")
    run("fit joined.npy -t 1 -o n")
    assert run("predict m new.npy") == run("predict n new.npy") == run("predict n train.npz")
    assert run("score m train.npz") == run("score n joined.npy")


def test_a_libsvm_test_file_narrower_or_wider_than_the_model(run):
    Path("train").write_text(LIBSVM)
    run("fit train")
    Path("narrow").write_text("0 1:1\n2:1\n")
    assert run("predict train.condvm narrow") == ["+1", "-1"]
    Path("wide").write_text("1 1:1\n-1 2:1 4:1\n")
    assert "wide, line 2 has feature 4" in run("predict train.condvm wide", fails=True)
    assert run("score train.condvm wide --drop-unseen")[0].startswith("accuracy 100")
    assert "in 1 row of wide" in run.err


def test_the_model_remembers_the_base_of_a_libsvm_file(run):
    Path("zero").write_text(LIBSVM.replace("1:", "0:").replace("2:", "1:").replace("3:", "2:"))
    Path("one").write_text(LIBSVM)
    Path("test").write_text("0 1:1\n")
    run("fit zero")
    run("fit one")
    assert run("predict zero.condvm test") == ["-1"]
    assert run("predict one.condvm test") == ["+1"]
    assert "has feature 0" in run("predict one.condvm zero", fails=True)


def test_new_text_and_new_gaps_are_answered_aloud(run):
    run("fit t.csv -t sold -o m")
    Path("new.csv").write_text("size,town,sold\n90,Rome,JA\n,Oslo,NÖ\n")
    assert len(run("predict m new.csv")) == 2
    assert "'town' has text that was rare or absent" in run.err
    assert "'size' is empty" in run.err
    run("score m new.csv")
    assert "no class 'JA'" in run.err


def test_probabilities_agree_with_predictions(run):
    run("fit t.csv -t sold -o m --probability")
    run("predict m t.csv --probability -o p.csv")
    likeliest = pd.read_csv("p.csv").idxmax(axis=1)
    assert np.mean(likeliest == [f"P({label})" for label in run("predict m t.csv")]) > 0.95


def test_an_estimator_saved_in_python_predicts_a_file(run):
    X = FRAME[["size"]].assign(signal=SIGNAL)
    model = condvm.ExactSVC().fit(X, FRAME["sold"])
    condvm.save(model, "m")
    FRAME.assign(signal=SIGNAL).iloc[:, ::-1].to_csv("u.csv")
    assert run("predict m u.csv") == model.predict(X).tolist()
    assert f"{model.score(X, FRAME['sold']):.2%}" in run("score m u.csv -t sold")[0]
    Path("gap.csv").write_text("size,signal\n1,\n")
    assert "line 2, column 'signal' is empty" in run("predict m gap.csv", fails=True)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit absent.csv -o m", "cannot read absent.csv: no such file"),
        ("fit t.csv -o m", "--target; it has 'size', 'town', 'sold'"),
        ("fit t.csv -t price -o m", "no column 'price'"),
        ("fit t.csv -t sold -C 0 -o m", "C must be"),
        ("fit t.csv -t sold --ignore size town -o m", "no column to learn from"),
        ("fit t.csv -t size --balanced -o m", "for classes"),
        ("fit t.csv -t sold --tune -C 1 --gamma 1 -o m", "nothing to find"),
        ("fit t.csv -t sold --cv 1 -o m", "--cv must be"),
        ("fit t.csv -t sold --cv 200 -o m", "a row for each fold"),
        ("fit t.csv -t sold --encoding nope -o m", "'nope' is no encoding"),
        ("fit t.csv -t sold --delimiter ab -o m", "delimiter must be one"),
        ("fit t.csv -t sold --format parquet -o m", "holds text data, not parquet"),
        ("fit t.csv --format libsvm -o m", "line 1: cannot read.*--format csv"),
        ("predict m t.csv --carry id -o total.csv", "no column 'id'"),
        ("fit t.csv -t sold -o t.csv", "would be lost"),
        ("fit t.csv -t sold -o dirty.csv", r"is not a \.condvm"),
        ("fit t.csv -t sold -o no/m", "folder does not exist"),
        ("fit dirty.csv -t sold -o m", "dirty.csv, line 122, column 'size': '5 m'.*--ignore"),
        ("fit total.csv -t size -o m", "line 122 looks like a row of totals"),
        ("fit bare.csv -t sold -o m", "no rows"),
        ("predict t.csv m", "t.csv is not a condvm model"),
        ("predict m t.csv -o m", "would be lost"),
        ("predict m dirty.csv -o total.csv", "line 122"),
        ("predict m t.csv --probability", "no probabilities"),
        ("predict m libsvm", "is a LIBSVM file"),
        ("score m inputs.csv", "no column 'sold'"),
    ],
)
def test_a_failed_run_names_the_cause_and_changes_no_file(run, command, cause):
    run("fit t.csv -t sold -o m")
    text = Path("t.csv").read_text("utf-8")
    Path("dirty.csv").write_text(text + "5 m,Oslo,nö\n", "utf-8")
    Path("total.csv").write_text(text + "Total,,\n", "utf-8")
    Path("bare.csv").write_text("size,town,sold\n")
    Path("inputs.csv").write_text("size,town\n1,Oslo\n")
    Path("libsvm").write_text(LIBSVM)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert re.search(cause, run(command, fails=True))
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_interrupted_save_leaves_the_model(run, monkeypatch):
    run("fit t.csv -t sold -o m")
    before = Path("m").read_bytes()

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    assert main(["fit", "t.csv", "-t", "size", "-o", "m"]) == 130
    assert Path("m").read_bytes() == before
    assert sorted(os.listdir()) == ["m", "t.csv"]


def test_labels_are_written_as_utf8_in_any_locale(run):
    run("fit t.csv -t sold -o m")
    code = "from condvm.cli import main; main(['predict', 'm', 't.csv'])"
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    out = subprocess.check_output([sys.executable, "-c", code], env=env, encoding="utf-8")
    assert set(out.splitlines()) == {"Ja, gern", "nö"}


def test_help_imports_nothing_heavy():
    code = "import sys, condvm.cli; sys.exit(bool({'numpy', 'pyarrow'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.skipif("CONDVM_DATA" not in os.environ, reason="needs the data in CONDVM_DATA")
def test_real_files_need_no_options(run):
    for name in ("heart_scale", "svmguide1-train.csv", "svmguide1-test.csv"):
        Path(name).write_bytes(Path(os.environ["CONDVM_DATA"], "svm", name).read_bytes())
    run("fit heart_scale")
    assert set(run("predict heart_scale.condvm heart_scale")) == {"+1", "-1"}
    for share, least in [(0, 96.5), (0.05, 95)]:
        for part in ("train", "test"):
            frame = pd.read_csv(f"svmguide1-{part}.csv")
            coded = np.random.default_rng(0).random(frame.shape) < share * (frame.columns != "0")
            frame.mask(coded, -9999).to_csv(part, index=False)
        run("fit train --target 0 -o m")
        assert float(run("score m test")[0].split()[1].rstrip("%")) >= least
