"""`inspect`: summary statistics and data-quality warnings for a source, or a model's metadata."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median
from typing import Any, Unpack

import polars as pl
from msgspec import structs

from goalie_sdk.corpus import Corpus, ExclusionCounts, Options, Projection, Source, SourceLike
from goalie_sdk.corpus.conversion import get_encoder_columns
from goalie_sdk.corpus.logs.mapping import Mapping
from goalie_sdk.corpus.logs.names import KnownNames
from goalie_sdk.corpus.readers.inputs import expand_inputs
from goalie_sdk.corpus.table import (
    PROP_PREFIX,
    format_source_warnings,
    get_prefixed_names,
    is_model_action,
)
from goalie_sdk.encoding import UNSEEN, Encoder
from goalie_sdk.errors import GoalieError, Hint
from goalie_sdk.evaluation.hints import ONLY_GOALS_WARNING, format_list_option, format_option
from goalie_sdk.evaluation.inspection_results import (
    GoalCounts,
    Inspection,
    ModelInspection,
    UnseenValues,
)
from goalie_sdk.evaluation.leakage import TargetLeak, find_target_leaks
from goalie_sdk.evaluation.lifecycle import Lifecycle
from goalie_sdk.progress import Progress
from goalie_sdk.recognizers.model_file import ModelFile
from goalie_sdk.recognizers.onnx_model import Model

_MIN_GOAL_SEQUENCES = 5
# An action name is a flood if it is both frequent and mostly repeated in quick succession.
_FLOOD_MIN_COUNT = 200
_FLOOD_MIN_FRACTION = 0.2
_FLOOD_MIN_REPEAT_FRACTION = 0.8
_FLOOD_INTERVAL_S = 0.1
_LONG_SESSION_MIN_EVENTS = 1000
_LONG_SESSION_MEDIAN_RATIO = 50
_MAX_UNSEEN_NAMES = 10
_NULL_MARKERS = ("NA", "N/A", "NULL", "null", "None", "nan", "NaN", "-", "0", "\\N")


def inspect(
    source: SourceLike,
    *,
    model: str | os.PathLike[str] | Model | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Inspection | ModelInspection:
    """Summarize a source or a model file. With `model`, count the names outside its vocabulary.

    Raises:
        UnknownLayout: A log needs a mapping; the error holds a suggested one.
    """
    source = Source.of(source, **options)
    single_input: Any = source.inputs[0] if len(source.inputs) == 1 else None
    if _get_suffix(single_input) == ".onnx":
        file = ModelFile(single_input, "cpu")
        return ModelInspection(file.id, len(file.content), file.info)
    if ".pddl" in (_get_suffix(single_input), _get_suffix(model)):
        raise GoalieError(
            "`inspect` does not read PDDL.",
            hint=Hint(
                python="To test a domain, pass it to `score` as `model`.",
                cli="To test a domain, pass it to `goalie score --model`.",
            ),
        )
    encoder = None
    if model is not None:
        model = model if isinstance(model, Model) else Model(model, device="cpu")
        known_names = KnownNames(model.info.vocabulary.actions, model.goals)
        encoder = model.encoder
        source = source.for_model(model.props, model.rules, known_names, encoder.numeric_props)
    statistics = _SourceStatistics(source.mapping)
    for part in source.scan(Projection.INSPECTION, progress=progress):
        statistics.add_part(part)
    files = [item.name for item in expand_inputs(source.inputs)]
    return statistics.build_inspection(files, encoder)


def _get_suffix(item: object) -> str:
    return Path(item).suffix.lower() if isinstance(item, str | os.PathLike) else ""


class _SourceStatistics:
    """Counts that are accumulated over the parts of a source."""

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        self.source_warnings: list[str] = []
        self.totals = Counter[str]()
        self.lifecycle = Lifecycle()
        self.arm_players: set[tuple[str, str]] = set()
        self.outliers: dict[str, str] = {}
        self.exclusions = ExclusionCounts()
        self.value_counts: dict[str, Counter[str]] = {}  # by column
        self.rapid_repeat_counts = Counter[str]()  # by action name
        self.prediction_counts = Counter[str]()
        self.session_tables: list[pl.DataFrame] = []
        self.goal_tables: list[pl.DataFrame] = []
        self.leaks: list[TargetLeak] = []
        self.unused_columns: list[str] = []

    def add_part(self, part: Corpus) -> None:
        events, kind = part.labelled, pl.col("kind")
        actions = events.filter(is_model_action(part.rules))
        scored_actions = actions.filter(pl.col("truth").is_not_null())
        props = get_prefixed_names(events.columns, PROP_PREFIX)
        if not self.session_tables:  # the first part of a large source is a sufficient sample
            self.leaks = find_target_leaks(part)
            self.unused_columns = [name for name in props if name not in part.properties]
        self.exclusions += part.left_out
        self.source_warnings += part.warnings
        self.lifecycle += Lifecycle.from_corpus(part)
        self.outliers |= part.outliers
        if "arm" in events:
            self.arm_players.update(events["arm", "player"].drop_nulls().unique().iter_rows())
        goal_rows = scored_actions["truth", "player", "sequence"]
        if "truths" in events:
            goal_rows = goal_rows.with_columns(truth=scored_actions["truths"]).explode("truth")
        self.session_tables.append(events.group_by("session", "player").len())
        self.goal_tables.append(
            goal_rows.group_by("truth", "player").agg(pl.col("sequence").n_unique(), pl.len())
        )

        row = pl.col("session", "time", "action", *(PROP_PREFIX + name for name in props))
        is_repeat = pl.all_horizontal(row.eq_missing(row.shift()), pl.col("time").is_not_null())
        self.totals.update(
            actions=events["action"].count(),
            achieved=events.select((kind == "achieved").sum()).item(),
            scored=scored_actions.height,
            sequences=scored_actions["sequence"].n_unique(),
            predicted=scored_actions["prediction"].count(),
            repeated=events.select((is_repeat & (kind == "action")).sum()).item(),
        )
        columns = {"action": actions["action"], "goal": events["goal"].fill_null(events["label"])}
        columns |= {PROP_PREFIX + name: actions[PROP_PREFIX + name] for name in part.properties}
        for name, values in columns.items():
            self.value_counts.setdefault(name, Counter()).update(_count_values(values))
        self.prediction_counts.update(_count_values(scored_actions["prediction"]))
        is_same_action = pl.col("action") == pl.col("action").shift()
        is_rapid = pl.col("time").diff().over("session", "action") < _FLOOD_INTERVAL_S
        rapid_repeats = actions.filter(is_rapid.fill_null(is_same_action))
        self.rapid_repeat_counts.update(_count_values(rapid_repeats["action"]))

    def build_inspection(self, files: list[str], encoder: Encoder | None) -> Inspection:
        sessions = pl.concat(self.session_tables)
        goal_table = (
            pl.concat(self.goal_tables)
            .group_by("truth")
            .agg(pl.col("sequence", "len").sum(), pl.col("player").n_unique())
            .sort("sequence", "truth", descending=[True, False])
        )
        goals = {goal: GoalCounts(*counts) for goal, *counts in goal_table.iter_rows()}
        props = get_prefixed_names(self.value_counts, PROP_PREFIX)
        inspection = Inspection(
            files=files,
            players=sessions["player"].n_unique(),
            sessions=sessions.height,
            actions=self.totals["actions"],
            achieved=self.totals["achieved"],
            sequences=self.totals["sequences"],
            scored_actions=self.totals["scored"],
            predicted_actions=self.totals["predicted"],
            goals=goals,
            lifecycle=self.lifecycle,
            arms=dict(Counter(sorted(arm for arm, _ in self.arm_players))),
            outliers=self.outliers,
            action_names=len(self.value_counts["action"]),
            properties={prop: len(self.value_counts[PROP_PREFIX + prop]) for prop in props},
            unused_columns=self.unused_columns,
            left_out=self.exclusions,
            repeated_rows=self.totals["repeated"],
            rare_goals=[goal for goal in goals if goals[goal].sequences < _MIN_GOAL_SEQUENCES],
            floods=self._find_floods(),
            giveaways=self.leaks,
            unseen=self._count_unseen(encoder) if encoder else None,
            warnings=[],
        )
        return structs.replace(inspection, warnings=list(self._iter_warnings(inspection, sessions)))

    def _find_floods(self) -> dict[str, float]:
        action_counts = self.value_counts["action"]
        total_count = action_counts.total()
        return {
            action: count / total_count
            for action, count in action_counts.most_common()
            if count >= max(_FLOOD_MIN_COUNT, _FLOOD_MIN_FRACTION * total_count)
            and self.rapid_repeat_counts[action] > _FLOOD_MIN_REPEAT_FRACTION * count
        }

    def _count_unseen(self, encoder: Encoder) -> dict[str, UnseenValues]:
        unseen = {}
        columns = get_encoder_columns(encoder)
        for column, column_encoder in zip(columns, encoder.columns, strict=True):
            counts = self.value_counts[column]
            unseen_counts = {v: count for v, count in counts.items() if column_encoder[v] == UNSEEN}
            ranked = sorted(unseen_counts.items(), key=lambda item: (-item[1], item[0]))
            fraction = sum(unseen_counts.values()) / max(counts.total(), 1)
            # A prop named "action" or "goal" keeps its prefix, to avoid a collision.
            key = column if column_encoder.name in columns else column_encoder.name
            unseen[key] = UnseenValues(fraction, dict(ranked[:_MAX_UNSEEN_NAMES]))
        return unseen

    def _iter_warnings(self, inspection: Inspection, sessions: pl.DataFrame) -> Iterator[str]:
        yield from format_source_warnings(self.exclusions, self.source_warnings)
        for player, reason in self.outliers.items():
            yield f"Player {player!r} is an outlier, with {reason}."
        goal_counts = self.value_counts["goal"]
        if not inspection.actions:
            yield "There are no actions, so there is nothing to train on or to score."
            if inspection.achieved:
                yield ONLY_GOALS_WARNING
        elif not (inspection.goals or goal_counts):
            yield (
                "No goal is achieved and no action has a label, so there is nothing to train on "
                "or to score. A log needs a `goal` or `label` column, or a mapping that names one."
            )
        for marker in _NULL_MARKERS:
            if goal_counts[marker] > (inspection.actions + inspection.achieved) / 2:
                option = format_list_option("blank", [*self.mapping.blank, marker])
                yield f"Most rows have the goal '{marker}'. If that means no goal, add {option}."
        if inspection.rare_goals:
            yield (
                f"Goals with fewer than {_MIN_GOAL_SEQUENCES} sequences, which is too few to train "
                f"on or to score: {len(inspection.rare_goals):,} of {len(inspection.goals):,}."
            )
        if inspection.unseen and inspection.unseen["goal"].names:
            option = format_option("--rename goal:OLD=NEW", renames={"goal": {"OLD": "NEW"}})
            yield (
                "The model never predicts the goals that it does not know. Retrain it on old and "
                f"new play with `goalie train --like`. For each renamed goal, add {option}."
            )
        for action, fraction in inspection.floods.items():
            option = format_list_option("ignore", [*self.mapping.ignore, action])
            yield (
                f"`{action}` floods the log: it is {fraction:.0%} of the actions and occurs in "
                f"runs. If it is sent every frame, add {option}."
            )
        yield from _find_long_session(sessions)
        for names in self.value_counts.values():
            yield from _find_mixed_unicode_forms(names)
        yield from map(str, inspection.giveaways)
        unknown = sorted(
            self.prediction_counts.keys() - inspection.goals.keys() - goal_counts.keys()
        )
        if sum(self.prediction_counts[name] for name in unknown) > inspection.predicted_actions / 2:
            yield f"Most predictions, such as {unknown[0]!r}, match no goal. Check their spelling."
        if inspection.repeated_rows:
            yield (
                "Actions equal to the previous one, including the time: "
                f"{inspection.repeated_rows:,}. They are kept; only a `seq` column can identify "
                "them as duplicates."
            )


def _find_long_session(sessions: pl.DataFrame) -> Iterator[str]:
    if sessions.is_empty():
        return
    session, _, length = sessions.sort("len", "session").row(-1)
    median_length = median(sessions["len"])
    if length >= max(_LONG_SESSION_MIN_EVENTS, _LONG_SESSION_MEDIAN_RATIO * median_length):
        yield f"Session `{session}` has {length:,} events; the median is {median_length:,.0f}."


def _find_mixed_unicode_forms(names: Iterable[str]) -> Iterator[str]:
    """Warn about the first two of the distinct `names` that have the same NFC form."""
    names_by_form: dict[str, str] = {}
    for name in names:
        if (other := names_by_form.setdefault(unicodedata.normalize("NFC", name), name)) != name:
            yield f"{other!a} and {name!a} look equal but count as two names. Use one Unicode form."
            return


def _count_values(values: pl.Series) -> dict[str, int]:
    return dict(values.drop_nulls().alias("value").value_counts().iter_rows())
