"""`condvm info`: say what a model is and expects."""

import argparse
import json
from typing import Any

from condvm.cli._report import held_out

_KERNEL_SETTINGS = {"linear": (), "rbf": ("gamma",), "poly": ("gamma", "degree", "coef0")}


def add_parser(commands: Any) -> None:
    """Add the command."""
    summary = "say what a model is, and which columns it expects"
    parser = commands.add_parser("info", help=summary, description=summary)
    parser.add_argument("model", metavar="MODEL", help="a file from `condvm fit` or `condvm.save`")
    parser.add_argument("--json", action="store_true", help="print the same as JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    """Print the description."""
    from condvm.storage.models import load

    facts = _facts(load(args.model))
    if args.json:
        print(json.dumps(facts, indent=1, ensure_ascii=False, default=lambda value: value.item()))
        return
    score = facts.pop("held_out", None)
    for name, value in facts.items():
        if isinstance(value, dict) and value:
            print(f"{name.replace('_', ' ')}:")
            for key, item in value.items():
                print(f"  {key!r}: {_text(item)}")
        elif value not in (None, [], {}):
            print(f"{name.replace('_', ' ')}: {_text(value)}")
    if score:
        print(held_out(score))


def _facts(model: Any) -> dict[str, Any]:
    from condvm.estimators.interop import split_pipeline
    from condvm.tabular.features import Columns
    from condvm.tabular.model import TableModel

    is_table = isinstance(model, TableModel)
    scalers, estimator = split_pipeline(model.estimator if is_table else model)
    steps = [*scalers, estimator]
    kernel, classes = estimator.machine_.kernel, getattr(model, "classes_", None)
    facts = {
        "model": ", then ".join(type(step).__name__ for step in steps),
        "vectors": len(estimator.machine_),
        "kernel": kernel.name,
        **{name: getattr(kernel, name) for name in _KERNEL_SETTINGS.get(kernel.name, ())},
        "C": getattr(estimator, "C", None),
        "features": steps[0].n_features_in_,
        "probabilities": bool(getattr(estimator, "probability", False)),
        "target": model.target.name if is_table else None,
    }
    if classes is not None:
        facts["classes"] = list(model.target.labels) if is_table else classes.tolist()
    if not is_table:
        return facts | {"columns": list(getattr(steps[0], "feature_names_in_", []))}
    if isinstance(features := model.features, Columns):
        columns = sorted(features.columns, key=lambda column: features.layout.index(column.name))
        facts["columns"] = {column.name: _column(column) for column in columns}
        facts["matched_by"] = "name" if features.named else "position"
    else:
        facts["indices"] = f"{features.base} to {features.used[-1]}, in a LIBSVM file"
    facts |= {"na_values": list(model.na_values), "date_format": model.date_format}
    return facts | model.summary


def _column(column: Any) -> dict[str, Any]:
    import numpy as np

    facts = {"kind": column.kind, "missing_in_training": column.gaps}
    if column.kind == "text":
        return facts | {"values": list(column.levels)}
    ends = [column.low, column.high]
    if not np.isfinite(ends).all():  # Files of version 1 have no range.
        return facts
    is_date = column.kind == "date"
    return facts | {
        "range": [str(np.datetime64(int(end // 1), "D")) for end in ends] if is_date else ends
    }


def _text(value: Any) -> str:
    from condvm.io.table import listed

    if isinstance(value, dict):
        span = " to ".join(map(_text, value.get("range", []))) or _text(value.get("values", []))
        gaps = "some missing" * value["missing_in_training"]
        return "; ".join(filter(None, [value["kind"], span, gaps]))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return listed([str(item) for item in value], 30)
    return f"{value:.6g}" if isinstance(value, float) else str(value)
