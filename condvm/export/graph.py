"""A description as an ONNX graph of standard operators."""

import json
from typing import Any, NamedTuple

import numpy as np

from condvm import __version__
from condvm.arrays import Array, dense
from condvm.export.description import MOST_LOG_ODDS, Description
from condvm.export.scaling import Scaling
from condvm.solvers.blocks.points import LEAST_EXPONENT

try:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise ImportError(
        "ONNX export needs two more packages: pip install onnx onnxruntime"
    ) from error

#: Old enough for runtimes that are years behind.
OPSET, IR_VERSION = 13, 7


class Output(NamedTuple):
    """A value of the graph, the type to give it, and its shape after the rows."""

    value: str
    dtype: Any
    shape: tuple[int | None, ...] = ()


class Graph:
    """The nodes of a description, which compute in `dtype`. A value is the name of a tensor."""

    def __init__(self, description: Description, dtype: type) -> None:
        self.description, self.dtype = description, dtype
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node. An input that is not a name is a constant, and floats become `dtype`."""
        name = name or f"{operator}_{len(self.nodes)}"
        names = [x if isinstance(x, str) else self.constant(_tensor(x, self.dtype)) for x in inputs]
        self.nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return name

    def constant(self, value: Array) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def cast(self, value: str, dtype: Any) -> str:
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def row_sums(self, value: str) -> str:
        return self("ReduceSum", value, [1])

    def features(self, scaling: Scaling) -> str:
        """Add `Scaling.apply`."""
        x = self("Gather", "X", scaling.source, axis=1) if scaling.selects else "X"
        z = self.cast(x, self.dtype)
        if scaling.clips:
            # Some runtimes' Min and Max drop a NaN, and x - x restores it.
            clipped = self("Min", self("Max", z, scaling.low), scaling.high)
            z = self("Add", clipped, self("Sub", z, z))
        if scaling.scales:
            z = self("Mul", self("Sub", z, scaling.centre), scaling.factor)
        if scaling.squashes:
            squares = self("Mul", self("Mul", z, z), scaling.limit**-2.0)
            z = self("Div", z, self("Sqrt", self("Add", squares, 1.0)))
            z = self("Add", z, scaling.shift)
        if not scaling.fills:
            return z
        gaps = self("IsNaN", x)
        for mark in scaling.marks:
            gaps = self("Or", gaps, self("Equal", x, self.constant(_tensor(mark, np.float32))))
        return self("Where", gaps, scaling.missing, z)

    def kernel(self, z: str, vectors: Array) -> str:
        """Add the kernel between the rows `z` and `vectors`."""
        kernel = self.description.machine.kernel
        if kernel.name in ("poly", "sigmoid"):
            inner = self("Gemm", z, kernel.gamma * vectors.T, [float(kernel.coef0)])
            if kernel.name == "sigmoid":
                return self("Tanh", inner)
            return self("Pow", inner, 1.0 * kernel.degree)
        if kernel.name == "laplacian":
            total: Any = 0.0
            for place, column in enumerate(vectors.T):  # All at once would take rows × vectors × d.
                gap = self("Abs", self("Sub", self("Gather", z, [place], axis=1), column))
                total = self("Add", total, gap)
            exponent = self("Mul", total, -float(kernel.gamma))
        else:
            # One product gives -γ|z - v|². Measured from amid the vectors, its terms cancel less.
            centre: Array = np.median(vectors, axis=0).astype(self.dtype)
            z, vectors = self("Sub", z, centre), vectors - centre
            lifted = self("Concat", z, self.row_sums(self("Mul", z, z)), axis=1)
            weights = kernel.gamma * np.vstack([2 * vectors.T, np.full(len(vectors), -1)])
            exponent = self("Gemm", lifted, weights, -kernel.gamma * (vectors**2).sum(axis=1))
        return self("Exp", self("Clip", exponent, LEAST_EXPONENT, 0.0))

    def outputs(self) -> str:
        """Add the machine's outputs, which are NaN for a row that cannot be predicted."""
        machine = self.description.machine
        z = self.features(self.description.scaling)
        if machine.kernel.name == "linear":
            outputs = self("Gemm", z, self.description.dense_vectors(0).T, machine.offset)
        else:
            vectors = self.description.dense_vectors(len(machine) * len(machine.offset))
            outputs = self("Gemm", self.kernel(z, vectors), dense(machine.coef), machine.offset)
        return self("Add", outputs, self.row_sums(self("Sub", z, z)))

    def winners(self, outputs: str) -> str:
        """Add the vote, which gives the position of each row's class."""
        if self.description.by_class:
            return self("ArgMax", outputs, axis=1)
        comparison = "GreaterOrEqual" if self.description.kind == "one-class" else "Greater"
        wins = self(comparison, outputs, 0.0)
        if len(self.description.classes) == 2:
            return self.cast(wins, np.int64)
        first, second = self._sides()
        # Each class starts with the pairs in which it is second, and the first may win them over.
        scores = self("Gemm", self.cast(wins, self.dtype), first - second, second.sum(axis=0))
        if self.description.break_ties:
            tied = self("Equal", scores, self("ReduceMax", scores, axes=[1]))
            scores = self("Where", tied, self("MatMul", outputs, first - second), -np.inf)
        return self("ArgMax", scores, axis=1)

    def probabilities(self, outputs: str, slope: Array, intercept: Array) -> str:
        """Add each class's ``1 / (1 + Σ odds against it)``, scaled to a sum of one."""
        first, second = self._sides()
        if self.description.by_class:
            outputs = self("MatMul", outputs, (first - second).T)
        log_odds = self("Add", self("Mul", outputs, slope), intercept)
        odds = self("Exp", self("Clip", log_odds, -float(MOST_LOG_ODDS), float(MOST_LOG_ODDS)))
        against = self("Gemm", self("Div", 1.0, odds), second, self("Gemm", odds, first, [1.0]))
        shares = self("Div", 1.0, against)
        return self("Div", shares, self.row_sums(shares))

    def answers(self) -> dict[str, Output]:
        """Add the whole model, and return its outputs by name."""
        description, outputs = self.description, self.outputs()
        if description.kind == "regression":
            return {"prediction": Output(self("Squeeze", outputs, [1]), self.dtype)}
        n_classes, classes = len(description.classes), np.array(description.classes.tolist())
        # No label means "unknown", so such a row asks for one that does not exist, and fails.
        unknown = self("IsNaN", self.cast(self.row_sums(outputs), np.float32))
        winners = self("Squeeze", self("Where", unknown, n_classes, self.winners(outputs)), [1])
        labels = _tensor(classes if classes.dtype.kind in "fiub" else description.labels, float)
        found = self("Gather", self.constant(labels), winners, name="input_is_missing_or_infinite")
        answers = {"prediction": Output(found, labels.dtype)}
        if description.log_odds is not None:
            shares = self.probabilities(outputs, *description.log_odds)
            answers["probabilities"] = Output(shares, np.float32, (n_classes,))
        if n_classes == 2:
            return answers | {"decision": Output(self("Squeeze", outputs, [1]), np.float32)}
        return answers | {"decision": Output(outputs, np.float32, description.machine.offset.shape)}

    def _sides(self) -> tuple[Array, Array]:
        """Return two (pairs, classes) tables, with a one at each pair's first and second class."""
        classes = np.eye(len(self.description.classes))
        first, second = np.triu_indices(len(classes), 1)
        return classes[first], classes[second]

    def finished(self, answers: dict[str, Output]) -> bytes:
        """Return the content of the file."""
        description, outputs = self.description, []
        for name, (value, dtype, shape) in answers.items():
            to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            self("Cast", value, name=name, to=to)
            outputs.append(helper.make_tensor_value_info(name, to, ["rows", *shape]))
        size: list[Any] = ["rows", description.scaling.n_inputs]
        inputs = [helper.make_tensor_value_info("X", TensorProto.FLOAT, size)]
        model = helper.make_model(
            helper.make_graph(self.nodes, "svm", inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="condvm",
            producer_version=__version__,
        )
        texts = {"inputs": description.names, "classes": description.labels}
        helper.set_model_props(model, {key: json.dumps(value) for key, value in texts.items()})
        return model.SerializeToString()


def evaluate(description: Description, rows: Array, dtype: type) -> Array:
    """Return the machine's outputs for raw `rows`, as ONNX Runtime computes them in `dtype`."""
    graph = Graph(description, dtype)
    content = graph.finished({"outputs": Output(graph.outputs(), dtype, (None,))})
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return session.run(None, {"X": rows})[0]


def _tensor(value: Any, floats: type) -> Array:
    """Return `value` in the type that a graph uses for its kind."""
    value = np.asarray(value)
    kinds = {"f": floats, "i": np.int64, "u": np.int64, "b": bool}
    with np.errstate(over="ignore"):
        return value.astype(kinds.get(value.dtype.kind, object))
