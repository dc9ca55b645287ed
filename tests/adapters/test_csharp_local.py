"""The C# `LocalRuntime`: conformance with Python, its ONNX reader and its evaluator."""

import ast
import base64
import json
import random
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from goalie_sdk.training import models, onnx_builder
from tests.support.csharp_compiler import CORE, RUNTIMES, compile_csharp
from tests.support.local_models import edit_model, write_feature_model
from tests.support.local_vectors import check_reports

pytestmark = pytest.mark.unity
BINARY_OPERATORS = ["Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Greater", "Less"]
UNARY_OPERATORS = ["Relu", "Sigmoid", "Tanh", "Softmax"]


@pytest.fixture(scope="module")
def builds(csharp, tmp_path_factory):
    """Each runtime with its build of the test program."""
    simd_build = csharp.rebuild_for_dotnet(tmp_path_factory.mktemp("dotnet"))
    return {"mono": ("mono", csharp), "dotnet": ("dotnet", csharp), "simd": ("dotnet", simd_build)}


@pytest.fixture
def feature_model(tmp_path):
    return write_feature_model(tmp_path / "features.onnx")


@pytest.mark.parametrize(
    ("build", "culture"), [("mono", "tr-TR"), ("dotnet", "sv-SE"), ("simd", "de-DE")]
)
def test_vectors_match_python(builds, local_vectors, build, culture):
    (runtime, program), (directory, vectors) = builds[build], local_vectors
    check_reports(vectors, program.run_scenario(runtime, "vectors", directory, culture=culture))


def test_vectors_cover_every_kind_of_callback(local_vectors):
    callbacks = [callback for vector in local_vectors[1] for callback in vector["callbacks"]]
    states = {callback.get("state") for callback in callbacks}
    assert states == {None, "committed", "released", "started", "ended"}
    predictions = [callback for callback in callbacks if "distribution" in callback]
    assert {None, "old_lab"} <= {prediction["goal"] for prediction in predictions}
    top_scores = [sorted(prediction["distribution"].values())[-2:] for prediction in predictions]
    assert any(0 < second == first for second, first in top_scores)


def test_evaluator_has_every_operator_that_exporter_writes(csharp, local_vectors):
    """The source is searched too, because a small log does not reach every branch of an export."""
    paths = [Path(onnx_builder.__file__), *Path(models.__file__).parent.rglob("*.py")]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    arguments = [node.args[0] for node in nodes if isinstance(node, ast.Call) and node.args]
    names = {argument.value for argument in arguments if isinstance(argument, ast.Constant)}
    operators = names & {schema.name for schema in onnx.defs.get_all_schemas()}
    for family in models.FAMILIES:
        model = onnx.load(local_vectors[0] / f"{family}.onnx")
        operators |= {node.op_type for node in model.graph.node}
    (report,) = csharp.run_scenario("mono", "operators")
    assert operators - set(report["operators"]) == set()
    assert "Gemm" in names


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_runtime_unit_tests_pass(csharp, runtime, feature_model):
    assert csharp.run_scenario(runtime, "local", feature_model)[0]["passed"] > 0


@pytest.mark.usefixtures("csharp")
def test_client_compiles_without_local_directory(tmp_path):
    compile_csharp(tmp_path / "Client.dll", [*CORE.glob("*.cs")])


def build_graph(operator, x_shape, *constants, output_count=1, **attributes):
    """Return a model whose only node reads the input `x` and then `constants`."""
    names = [f"c{index}" for index in range(len(constants))]
    outputs = [f"y{index}" for index in range(output_count)]
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", *names], outputs, **attributes)],
        "graph",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x_shape)],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [*map(numpy_helper.from_array, map(np.asarray, constants), names, strict=True)],
    )
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])


def evaluate_graphs(program, runtime, graphs, inputs):
    lines = [
        json.dumps({"graph": base64.b64encode(graph.SerializeToString()).decode(), "x": x})
        for graph, x in zip(graphs, inputs, strict=True)
    ]
    return program.run_scenario(runtime, "evaluate", input="\n".join(lines))


def generate_graphs(rng):
    """Yield one graph of each operator, with random shapes, axes and constants."""

    def generate_array(shape):
        return np.reshape(rng.choices([-2, -0.5, 1, 3], k=int(np.prod(shape))), shape).astype("f4")

    shape = [1, *rng.choices([1, 2, 3], k=rng.randint(1, 3))]
    axis = rng.randrange(-len(shape), len(shape))
    size, other_shape = shape[axis], [rng.choice([1, size]) for size in shape]
    other_shape = [rng.choice([1, 2]) if size == 1 else n for size, n in zip(shape, other_shape)]  # noqa: B905
    other = generate_array(other_shape[rng.randint(0, len(shape)) :])
    yield from (build_graph(name, shape, other) for name in BINARY_OPERATORS)
    yield from (build_graph(name, shape) for name in UNARY_OPERATORS)
    for name in ("ReduceSum", "ReduceMax"):
        axes = [axis] if rng.randrange(2) else rng.sample(range(len(shape)), 2)
        yield build_graph(name, shape, axes, keepdims=rng.randrange(2))
    yield build_graph("Cast", shape, to=rng.choice([TensorProto.INT32, TensorProto.BOOL]))
    yield build_graph("Flatten", shape, axis=axis)
    yield build_graph("Gather", shape, [rng.choices(range(-size, size), k=3)] * 2, axis=axis)
    yield build_graph("Concat", shape, generate_array(shape), axis=axis)
    yield build_graph("Split", shape, [1, size - 1], output_count=2, axis=axis)
    yield build_graph("ScatterElements", [1, 4], [[-1, 0]], generate_array([1, 2]), axis=1)
    inner_size, column_count = rng.randint(1, 20), rng.randint(1, 40)
    bias = [generate_array(rng.choice([[], [column_count]]))] * rng.randrange(2)
    yield build_graph("Gemm", [1, inner_size], generate_array([inner_size, column_count]), *bias)


@pytest.mark.parametrize("build", ["mono", "simd"])
def test_operators_match_onnxruntime_without_allocating(builds, build):
    (runtime, program), rng = builds[build], random.Random(0)
    graphs, inputs, expected_outputs = [], [], []
    for graph in [graph for _ in range(12) for graph in generate_graphs(rng)]:
        session = onnxruntime.InferenceSession(graph.SerializeToString())
        shape = session.get_inputs()[0].shape
        x = rng.choices([-100, -1.5, 0, 0, 1, 2.5, 100], k=int(np.prod(shape)))
        graphs.append(graph)
        inputs.append(x)
        expected_outputs.append(session.run(None, {"x": np.reshape(x, shape).astype("f4")}))
    reports = evaluate_graphs(program, runtime, graphs, inputs)
    for graph, expected, report in zip(graphs, expected_outputs, reports, strict=True):
        for array, actual in zip(expected, report["outputs"].values(), strict=True):
            np.testing.assert_allclose(actual, array.ravel(), 1e-5, 1e-6, err_msg=str(graph))


def test_unsupported_or_oversized_graph_is_refused_by_name(csharp):
    overstated = build_graph("Add", [1, 1], np.float32(1))
    overstated.graph.initializer[0].dims.append(1_000_000)
    column, row = np.ones((3000, 1), "f4"), np.ones((1, 3000), "f4")
    wide_gemm = build_graph("Gemm", [1, 1], row)
    wide_gemm.graph.node.extend([helper.make_node("Gemm", ["y0", "w"], ["z"])] * 9000)
    wide_gemm.graph.initializer.append(numpy_helper.from_array(np.ones((3000, 3), "f4"), "w"))
    graphs = {
        "the operator Erf": build_graph("Erf", [1, 1]),
        "the operator custom.Relu": build_graph("Relu", [1, 1], domain="custom"),
        "the attribute transB of Gemm": build_graph("Gemm", [1, 1], row[:, :1], transB=1),
        "the element type 11": build_graph("Add", [1, 1], 1.0),
        "a variable or negative size": build_graph("Relu", [1, "width"]),
        "has 4 bytes of raw_data, expected 4000000": overstated,
        "shape (1, 4611686018427387904, 4)": build_graph("Relu", [1, 2**62, 4]),
        "shape (3000, 3000)": build_graph("Add", [1, 3000], column),
        "operations per event": wide_gemm,
        "index 1 for an axis of size 1": build_graph("Gather", [1, 1], [1]),
    }
    reports = evaluate_graphs(csharp, "mono", graphs.values(), [[0]] * len(graphs))
    for expected_error, report in zip(graphs, reports, strict=True):
        assert expected_error in report["error"]


@pytest.mark.parametrize(("runtime", "name"), [("dotnet", "features"), ("mono", "format-1-model")])
def test_mutated_model_loads_or_gives_one_error(csharp, local_vectors, runtime, name, tmp_path):
    """The digest is removed, so that the mutations reach the graph."""
    path = tmp_path / "model.onnx"
    path.write_bytes(edit_model((local_vectors[0] / f"{name}.onnx").read_bytes()))
    (report,) = csharp.run_scenario(runtime, "fuzz", path, "4000")
    assert 0 < report["loaded"] < 4000
    assert not [error for error in report["errors"] if "caused an unexpected" in error]
    for kind in ("is damaged", "damaged metadata", "does not support", "step signature"):
        assert any(kind in error for error in report["errors"])
