"""Store a pipeline's scalers by their parameters and public attributes."""

from typing import Any

from sklearn.pipeline import Pipeline

from condvm.estimators.interop import SCALERS
from condvm.storage.stored import is_fitted_name, with_attributes

_KINDS = {kind.__name__: kind for kind in SCALERS}


def estimator_state(model: Any) -> dict[str, Any]:
    """The parameters and fitted attributes of one of our estimators, or of a scaler."""
    fitted = {name: value for name, value in vars(model).items() if is_fitted_name(name)}
    return {"parameters": model.get_params(deep=False), "fitted": fitted}


def pipeline_state(pipeline: Pipeline) -> dict[str, Any]:
    scalers = {
        name: {
            "kind": type(step).__name__,
            "output": getattr(step, "_sklearn_output_config", {}).get("transform"),
            **estimator_state(step),
        }
        for name, step in pipeline.steps
        if type(step) in SCALERS
    }
    return {"names": list(pipeline.named_steps), "scalers": scalers, "svm": pipeline[-1]}


def rebuild_pipeline(state: dict[str, Any]) -> Pipeline:
    steps = dict.fromkeys(state["names"], "passthrough") | {state["names"][-1]: state["svm"]}
    for name, stored in state["scalers"].items():
        scaler = _KINDS[stored["kind"]](**stored["parameters"])
        scaler.set_output(transform=stored["output"])
        steps[name] = with_attributes(scaler, stored["fitted"])
    return Pipeline(list(steps.items()))
