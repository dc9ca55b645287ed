import json

from typer.testing import CliRunner

from goalie_sdk.cli import app
from tests.support.recognizers import write_fake_model


def test_prints_the_strongest_action_first(tmp_path):
    (tmp_path / "log.csv").write_text("session,action,location\ns,go_lab,beach\ns,[red]x,beach\n")
    model = write_fake_model(tmp_path / "m.onnx")
    arguments = ["explain", str(tmp_path / "log.csv"), "--model", str(model)]
    arguments += ["--session", "s", "--seq", "1"]
    document = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    assert document["goal"] == "lab"
    assert [item["seq"] for item in document["contributions"]] == [0, 1]
    output = CliRunner().invoke(app, arguments).stdout
    assert "At seq 1: lab, 57.6%." in output
    assert output.index("go_lab") < output.index("[red]x")
