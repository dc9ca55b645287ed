"""Logs of experiments, written as one string per session."""

import polars as pl


def build_session_rows(session, arm, script, player=None, **columns):
    """Return a log's rows for `script`, such as "w w>cave !cave".

    `w` is an action, `w>GOAL` one with an intent, `w~` one during struggle, `!GOAL` an achieved
    goal and `-GOAL` an abandoned one.
    """
    rows = []
    ids = {"session": session, "player": player or session, "arm": arm} | columns
    for seq, word in enumerate(script.split()):
        if word[0] in "!-":
            row = {"goal": word[1:], "goalie_event": "abandoned" if word[0] == "-" else "achieved"}
        else:
            row = {"action": "walk", "goalie_event": "action", "struggle": word.endswith("~")}
            row["intent"] = word.partition(">")[2] or None
        rows.append(ids | {"seq": seq} | row)
    return rows


def build_experiment_log(treatment, control, extra_rows=(), **columns):
    """Return a log with one player for each script in `treatment` and `control`."""
    rows = [
        row
        for arm, scripts in {"treatment": treatment, "control": control}.items()
        for index, script in enumerate(scripts)
        for row in build_session_rows(f"{arm}{index}", arm, script, **columns)
    ]
    return pl.DataFrame([*rows, *extra_rows], infer_schema_length=None)
