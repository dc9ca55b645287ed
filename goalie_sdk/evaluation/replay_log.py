"""`replay`: writes a model's predictions for a source of any size to a log."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Unpack

from msgspec import Struct

from goalie_sdk.corpus import Corpus, Options, Source, SourceLike, write_log
from goalie_sdk.corpus.table import ExclusionCounts, format_source_warnings
from goalie_sdk.errors import DataError
from goalie_sdk.evaluation import diagnostics
from goalie_sdk.evaluation.inference.model_reference import ModelReference
from goalie_sdk.evaluation.inference.prediction import ReplayResult, replay_corpus
from goalie_sdk.evaluation.inference.scan import SourceScan
from goalie_sdk.evaluation.results import display
from goalie_sdk.evaluation.results.accumulator import (
    UnseenCounts,
    merge_unseen_counts,
    sort_unseen_counts,
)
from goalie_sdk.progress import Progress
from goalie_sdk.recognizers.base import Recognizer

if TYPE_CHECKING:
    from goalie_sdk.recognizers.loader import ModelSource


class Replay(Struct, frozen=True):
    """A summary of the log that `replay` wrote.

    Attributes:
        unseen: Counts of names outside the model's vocabulary, by column, most frequent first.
    """

    sessions: int
    predictions: int
    unseen: dict[str, dict[str, int]]
    warnings: list[str]

    def __repr__(self) -> str:
        return display.format_repr(self, sessions=self.sessions, predictions=self.predictions)

    def _repr_html_(self) -> str:
        rows = [(self.sessions, self.predictions)]
        table = display.render_html_table("replay", ["sessions", "predictions"], rows)
        return table + display.render_paragraphs(self.warnings)


def replay(
    source: SourceLike,
    model: ModelSource,
    out: str | os.PathLike[str],
    *,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Replay:
    """Run `model` on `source`, and write the events and predictions to the log `out`.

    `score(out)` equals `score(source, model)`. The extension of `out` selects the format, as in
    `corpus.write_log`. The other arguments are those of `score`.
    """
    source = Source.of(source, **options)
    source.check_output_path(out)
    reference = ModelReference.load(model, device, is_remote=bool(scheduler), jobs=jobs)
    scan = SourceScan(source, reference, jobs, scheduler, progress)
    counts = Counter[str]()
    unseen_by_chunk: list[UnseenCounts] = []
    exclusions_by_chunk: list[ExclusionCounts] = []
    source_warnings: list[str] = []

    def format_warnings() -> list[str]:
        return format_source_warnings(sum(exclusions_by_chunk, ExclusionCounts()), source_warnings)

    def iter_output_chunks() -> Iterator[Corpus]:
        for result in scan.map_chunks(_replay_chunk):
            events = result.corpus.events
            counts["sessions"] += events["session"].n_unique()
            counts["predictions"] += events["model"].count()
            unseen_by_chunk.append(result.unseen)
            exclusions_by_chunk.append(result.corpus.dropped_rows)
            source_warnings.extend(result.corpus.warnings)
            yield result.corpus
        if not counts["predictions"]:
            message = f"{source} has nothing to replay: no action that the model reads."
            raise DataError(" ".join([message, *format_warnings()]))

    write_log(iter_output_chunks(), out)
    unseen = sort_unseen_counts(merge_unseen_counts(unseen_by_chunk))
    warnings = [*format_warnings(), *diagnostics.find_prop_mismatches(scan)]
    return Replay(counts["sessions"], counts["predictions"], unseen, warnings)


def _replay_chunk(recognizer: Recognizer | None, chunk: Corpus) -> ReplayResult:
    assert recognizer
    return replay_corpus(chunk, recognizer)
