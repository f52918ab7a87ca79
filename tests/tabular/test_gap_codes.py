"""Numbers such as -9999 that stand for a gap."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, make_moons

import condvm
from condvm.io import opening
from condvm.tabular.extents import Extents
from condvm.tabular.training import Options, fit_file

pytestmark = pytest.mark.filterwarnings("error:.*in training")
X, Y = make_moons(600, noise=0.1, random_state=0)
X += [1000, 5]
LOTS = np.random.default_rng(0).random(len(X))


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "CHUNK_CHARACTERS", 2000)
    monkeypatch.setattr(opening, "LEAST_LINES", 0)

    def fit(X, y=Y, form="csv", **options):
        path = tmp_path / "data"
        if form == "libsvm":
            dump_svmlight_file(X, y, str(path), zero_based=False)
        else:
            pd.DataFrame(X, columns=["1", "2"]).assign(label=y).to_csv(path, index=False)
        condvm.save(fit_file(path, Options(header=True, **options)), tmp_path / "model")
        return condvm.load(tmp_path / "model")

    return fit


def gapped(code, share=0.1):
    return np.column_stack([np.where(np.less(LOTS, share), code, X[:, 0]), X[:, 1]])


@pytest.mark.parametrize("form", ["csv", "libsvm"])
@pytest.mark.parametrize(
    ("code", "share"), [(-9999, 0.1), (-9999, 0.001), (99999, 0.7), (-1, 0.1), (-3.4e38, 0.1)]
)
def test_a_code_gives_the_model_that_empty_cells_give(fit, form, code, share):
    coded, emptied = gapped(code, share), gapped(np.nan, share)
    model, expected = fit(coded, form=form), fit(emptied)
    assert model.estimator.gamma == pytest.approx(expected.estimator.gamma)
    assert np.mean(model.predict(coded) == expected.predict(emptied)) > 0.99
    assert np.mean(model.predict(X) == Y) > 0.97


@pytest.mark.parametrize("form", ["csv", "libsvm"])
def test_each_code_keeps_its_own_meaning(fit, form):
    coded = gapped(np.where(Y, -9999, -9998), 0.5)
    assert np.mean(fit(coded, form=form).predict(coded) == Y) > 0.99


@pytest.mark.parametrize("form", ["csv", "libsvm"])
@pytest.mark.parametrize("options", [{"keep": ["1"]}, {"scale": False}])
@pytest.mark.filterwarnings("ignore:.*lie so far")
def test_numbers_can_be_taken_as_they_are(fit, form, options):
    assert fit(gapped(-9999), form=form, **options).features.width == 2


@pytest.mark.parametrize("form", ["csv", "libsvm"])
def test_a_code_in_a_quantity_to_predict_is_refused(fit, form):
    y = gapped(-9999)[:, 0]
    with pytest.raises(ValueError, match=r"'label' holds -9999.*--keep 'label'"):
        fit(X, y, form)
    assert fit(X, y, form, keep=["label"]).target.scale == pytest.approx(y.std())
    assert fit(X, gapped(0)[:, 0], form).target.scale == pytest.approx(gapped(0)[:, 0].std())


def test_a_date_may_be_a_code(fit):
    days = np.datetime64("2024-01-01") + (100 * (X[:, 0] - 1000)).astype("m8[D]")
    frame = pd.DataFrame({"1": np.where(LOTS < 0.1, "9999-12-31", days.astype(str)), "2": X[:, 1]})
    assert np.mean(fit(frame).predict(frame) == Y) > 0.95


def found(values):
    extents = Extents(1)
    for block in np.array_split(values.astype(float), 7):
        extents.add(block[None])
    return list(extents.codes([0]).get(0, ()))


@pytest.mark.parametrize(
    ("draw", "codes"),
    [
        (lambda rng, n: rng.normal(size=n), [-9999, -999, 9999]),
        (lambda rng, n: rng.integers(2, size=n), [-99]),
        (lambda rng, n: rng.integers(1, 6, n), [97, 98, 99]),
        (lambda rng, n: rng.integers(18, 90, n), [999]),
        (lambda rng, n: rng.lognormal(5, 1, n), [-9999]),
        (lambda rng, n: rng.lognormal(0, 1.5, n), []),
        (lambda rng, n: 10.0 ** rng.integers(-3, 3, n), []),
        (lambda rng, n: rng.normal(size=n) + 1000 * (rng.random(n) < 0.1), []),
        (lambda rng, n: 9999 * rng.integers(2, size=n), []),
        (lambda rng, n: np.r_[3, 255, np.zeros(n - 2)], []),
    ],
)
@pytest.mark.parametrize("rows", [300, 30_000])
def test_codes_are_told_from_amounts(draw, codes, rows):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        assert found(rng.permutation([*draw(rng, rows), *codes * (rows // 50)])) == codes


def test_one_late_code_is_found_though_no_sample_holds_it():
    assert found(np.append(np.random.default_rng(0).normal(size=200_000), -9999)) == [-9999]
