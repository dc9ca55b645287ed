"""`SourceScan`: one pass over a source of any size, in chunks of whole sessions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec

from goalie_sdk.corpus import PROP_PREFIX, Corpus, MissingColumn, Projection, Source
from goalie_sdk.corpus.logs.names import KnownNames
from goalie_sdk.corpus.table import count_non_null, find_run_starts
from goalie_sdk.errors import DataError, GoalieError, Hint, format_flag
from goalie_sdk.evaluation.inference.compatibility import drop_incompatible_sessions
from goalie_sdk.evaluation.inference.model_reference import ModelReference, SerializedModel
from goalie_sdk.evaluation.inference.parallel import parallel_map
from goalie_sdk.pipeline.scheduling import INFERENCE_BATCH_SIZE
from goalie_sdk.progress import Progress
from goalie_sdk.recognizers.base import IndexRecognizer, Recognizer

type ChunkFunction[Result] = Callable[[Recognizer | None, Corpus], Result]


@dataclass
class SourceScan:
    """Applies a function to each chunk of `source`, with or without a model.

    Attributes:
        jobs: The number of processes. If None: one per core for a model file on the CPU, else 1.
        scheduler: The address of a Dask scheduler, whose workers replace the processes.
        projection: The columns to read if `model` is None.
        extra_props: Props to read in addition to those of the source or the model.
        on_first_part: Called with the first part of the source, in this process.
        on_part: Likewise, with every part.
        min_chunk_rows: With a model, a part is split into chunks of about this many rows or more.
        min_chunk_sessions: Likewise for sessions, so that the model's batches are full.
        empty_props: After the scan, the props that the model reads but no action has.
    """

    source: Source
    model: ModelReference | None
    jobs: int | None = None
    scheduler: str | None = None
    progress: Progress | None = None
    projection: Projection = Projection.DEFAULT
    extra_props: tuple[str, ...] = ()
    on_first_part: Callable[[Corpus], object] | None = None
    on_part: Callable[[Corpus], object] | None = None
    min_chunk_rows: int = 150_000
    min_chunk_sessions: int = INFERENCE_BATCH_SIZE
    empty_props: list[str] = field(default_factory=list, init=False)

    def map_chunks[Result](self, function: ChunkFunction[Result]) -> Iterator[Result]:
        """Yield `function(recognizer, chunk)` for each chunk, in a deterministic order.

        The sessions whose `start` the model rejects are left out of the chunk, and counted.
        """
        model, jobs = self.model, self.jobs
        if model:
            jobs, chunks = model.resolve_jobs(jobs), self._iter_chunks(model)
        else:
            jobs = 1 if jobs is None else jobs  # Polars already uses every core
            chunks = self._read_parts(self.source, self.projection, self.progress)
        task = partial(_run_task, function, model)
        return parallel_map(task, chunks, jobs=jobs, scheduler=self.scheduler)

    def _read_parts(
        self, source: Source, projection: Projection, progress: Progress | None
    ) -> Iterator[Corpus]:
        """Yield the parts of `source`, calling the callbacks and updating `empty_props`."""
        parts = _add_props(source, self.extra_props).scan(projection, progress=progress)
        if self.extra_props and source.properties is not None:
            parts = (replace(part, properties=source.properties) for part in parts)
        for index, part in enumerate(parts):
            if self.on_first_part and index == 0:
                self.on_first_part(part)
            if self.on_part:
                self.on_part(part)
            self.empty_props = [
                prop
                for prop in self.empty_props
                if not count_non_null(part.events, PROP_PREFIX + prop)
            ]
            yield part

    def _iter_chunks(self, model: ModelReference) -> Iterator[Corpus]:
        """Inference is slower than reading, so split each part for parallelism and progress."""
        report_progress = self.progress or (lambda fraction: None)
        read_fraction, is_first_read = 0.0, True

        def on_read_progress(fraction: float) -> None:
            nonlocal read_fraction
            read_fraction = fraction
            if is_first_read:
                report_progress(fraction)

        parts = self._read_model_input(model, on_read_progress)
        part = next(parts, None)
        is_first_read, start_fraction = False, read_fraction
        while part is not None:
            next_part = next(parts, None)  # advances `read_fraction` to the end of `part`
            chunks = self._split_part(part)
            for done_count, chunk in enumerate(chunks, 1):
                yield chunk
                part_fraction = read_fraction - start_fraction
                report_progress(start_fraction + part_fraction * done_count / len(chunks))
            part, start_fraction = next_part, read_fraction

    def _read_model_input(self, model: ModelReference, progress: Progress) -> Iterator[Corpus]:
        recognizer = model.recognizer
        model_props = {}
        if model.file:
            vocabulary = model.file.info.vocabulary
            model_props = {**vocabulary.props, **dict.fromkeys(vocabulary.numeric, True)}
        self.empty_props = [prop for prop, has_values in model_props.items() if has_values]
        is_columnar = isinstance(recognizer, IndexRecognizer)
        projection = Projection.MODEL_INPUT if is_columnar else Projection.DEFAULT
        actions = model.file.info.vocabulary.actions if model.file else ()
        names = KnownNames(actions, recognizer.goals)
        numeric_props = model.file.info.vocabulary.numeric if model.file else ()
        source = self.source.for_model(recognizer.props, recognizer.rules, names, numeric_props)
        try:
            yield from self._read_parts(source, projection, progress)
        except MissingColumn as error:
            if (prop := error.column) not in model_props:
                raise
            hint = Hint(
                python=f"If another column has it, pass mapping={ {'props': {prop: 'COLUMN'}} }.",
                cli=f"If another column has it, add {format_flag('--prop', f'{prop}=COLUMN')}.",
            )
            raise DataError(f"The model reads `{prop}`, but {error}", hint=hint) from None

    def _split_part(self, part: Corpus) -> list[Corpus]:
        row_count = part.events.height
        session_count = int(find_run_starts(part.events["session"]).sum())
        max_chunks = min(row_count // self.min_chunk_rows, session_count // self.min_chunk_sessions)
        return list(part.split_sessions(row_count // max(max_chunks, 1) + 1))


def _add_props(source: Source, props: tuple[str, ...]) -> Source:
    if source.properties is not None:
        return Source.of(source, properties=(*source.properties, *props))
    # By default, all props of a recording are read, and those of a log that the mapping names.
    columns = {prop: prop for prop in props} | source.mapping.props
    return replace(source, mapping=msgspec.structs.replace(source.mapping, props=columns))


def _run_task[Result](
    function: ChunkFunction[Result], model: ModelReference | SerializedModel | None, chunk: Corpus
) -> Result:
    if model is None:
        return function(None, chunk)
    # A check in advance would ground every world twice.
    try:
        return function(model.recognizer, chunk)
    except GoalieError:
        if (compatible := drop_incompatible_sessions(chunk, model.recognizer)) is chunk:
            raise
    return function(model.recognizer, compatible)
