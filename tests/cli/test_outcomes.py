import json

import pytest
from typer.testing import CliRunner

from goalie_sdk.cli import app
from tests.support.browser import new_page
from tests.support.experiment_logs import build_experiment_log


@pytest.fixture
def log_path(tmp_path):
    fast, slow, stuck = "w>cave !cave", "w>cave w w !cave", "w>cave w"
    treatment, control = (
        [fast] * 20 + [slow] * 5 + [stuck] * 5,
        [fast] * 4 + [slow] * 19 + [stuck] * 7,
    )
    log = build_experiment_log(treatment, control, experiment="<b>hints</b>")
    log.write_csv(tmp_path / "log.csv")
    return str(tmp_path / "log.csv")


def test_json_has_the_documented_keys(log_path):
    document = json.loads(CliRunner().invoke(app, ["outcomes", log_path, "--json"]).stdout)
    assert document["arms"]["control"]["players"] == 30
    assert document["sample_ratio_mismatch"] is False
    effect = document["effects"]["actions_to_goal"]
    assert effect["value"] == pytest.approx(35 / 25 - 61 / 23)
    assert effect["interval"][0] < effect["value"] < effect["interval"][1] < 0
    assert effect["clear"] is True


def test_terminal_output_states_the_conclusion_and_the_players_needed(log_path):
    output = CliRunner().invoke(app, ["outcomes", log_path]).stdout
    assert "Players in the treatment arm needed fewer actions to reach a goal." in output
    assert "Quit rate: Confirming this difference needs about" in output


def test_page_shows_each_verdict_and_fits_a_phone(log_path, tmp_path, browser):
    CliRunner().invoke(app, ["outcomes", log_path, "--report", str(tmp_path / "r.html")])
    with new_page(browser, viewport={"width": 360, "height": 700}) as page:
        page.goto((tmp_path / "r.html").as_uri())
        verdicts = page.locator(".verdict").all_text_contents()
        assert verdicts == ["Not clear", "Not clear", "Better", "Not clear"]
        assert "<b>hints</b>" in page.locator(".overline").text_content()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
