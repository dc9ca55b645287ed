from goalie_sdk.encoding import Vocabulary
from goalie_sdk.training.onnx_builder import GraphBuilder


def test_build_model_keeps_only_what_the_output_depends_on():
    graph = GraphBuilder(Vocabulary(("a",), {}, ("X", "Y")))
    used, unused = graph.add_state("used", 1), graph.add_state("unused", 1)
    graph.update_state(used, graph("Add", used, 1.0))  # only the next step reads this
    graph.update_state(unused, graph("Mul", unused, 2.0))
    model = graph.build_model(graph("Tanh", used), "result", 1)
    assert [node.op_type for node in model.graph.node] == ["Add", "Tanh"]
    assert [output.name for output in model.graph.output] == ["result", "next_used"]
    assert len(model.graph.initializer) == 1
