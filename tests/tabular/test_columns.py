"""Columns that would mislead a model if they were taken at face value."""

import numpy as np
import pandas as pd
import pytest

from condvm.io import opening
from condvm.tabular.training import Options, fit_file

RNG = np.random.default_rng(0)
SIZE = np.sort(RNG.normal(size=300))
FRAME = pd.DataFrame({"size": SIZE, "label": np.where(SIZE > 0, "yes", "no")})
COUNT = np.arange(len(FRAME)) + 7


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "CHUNK_CHARACTERS", 512)

    def fit(frame, **options):
        frame.to_csv(tmp_path / "t.csv", index=False)
        return fit_file(tmp_path / "t.csv", Options(target="label", **options))

    return fit


@pytest.mark.parametrize(
    ("name", "values", "keep", "used"),
    [
        ("customer", COUNT, [], False),
        ("customerid", 3 * COUNT[::-1], [], False),
        ("customer", COUNT, ["customer"], True),
        ("customer", COUNT + (COUNT > 290), [], True),
        ("year", COUNT, [], True),
        ("paid", 3 * COUNT, [], True),
    ],
)
def test_row_numbers_do_not_give_a_sorted_target_away(fit, name, values, keep, used):
    model = fit(FRAME.assign(**{name: values}), keep=keep)
    assert (name in [column.name for column in model.features.columns]) == used


def test_the_only_feature_may_count(fit):
    assert fit(FRAME.assign(size=COUNT)).predict({"size": 290}).tolist() == ["yes"]


@pytest.mark.parametrize(
    ("name", "times"),
    [
        (
            "sold",
            lambda year: np.datetime64(f"{year}-01-01") + RNG.permutation(COUNT).astype("m8[D]"),
        ),
        ("year", lambda year: year + RNG.integers(3, size=len(FRAME))),
    ],
)
def test_rows_from_later_years_are_still_told_apart(fit, name, times):
    model = fit(FRAME.assign(**{name: times(2020)}))
    with pytest.warns(UserWarning, match=f"300 rows .* '{name}' is held to the range"):
        predicted = model.predict(FRAME.assign(**{name: times(2030)}))
    assert np.mean(predicted == FRAME["label"]) > 0.9


def test_a_linear_model_carries_a_trend_on(fit):
    model = fit(pd.DataFrame({"day": COUNT, "label": 2.5 * COUNT}), settings={"kernel": "linear"})
    assert model.predict({"day": 400}) == pytest.approx(1000, rel=0.1)


def test_another_unit_is_warned_of(fit):
    with pytest.warns(UserWarning, match="'size' lies far outside"):
        fit(FRAME).predict(FRAME.assign(size=1000 * SIZE))


def test_a_long_tail_is_warned_of(fit):
    with pytest.warns(UserWarning, match="'size', a few values such as 300000 lie so far"):
        fit(FRAME.assign(size=np.where(COUNT % 20, SIZE, 1000 * COUNT)))


def test_codes_match_when_written_as_floats(fit):
    model = fit(FRAME.assign(size=np.where(SIZE > 0, 10, 20)), text=["size"])
    assert model.predict({"size": ["10.0", "20.0"]}).tolist() == ["yes", "no"]


@pytest.mark.parametrize("gap", ['""', ""])
def test_a_row_without_values_is_not_dropped_silently(fit, tmp_path, gap):
    (tmp_path / "new.csv").write_text(f"size\n1\n{gap}\n-1\n")
    with pytest.warns(UserWarning, match="empty rows"):
        assert fit(FRAME).predict(tmp_path / "new.csv").tolist() == ["yes", "no"]
