"""Detects training data in scored data, without revealing who is in the training data.

A model file stores *marks*: hashes of a session's ids together with its first events. Whoever has
the session can compute its mark. Someone who knows only the ids cannot, because a session is marked
only if its events are too many and too varied to guess. One more mark covers all sessions together,
so a corpus of guessable sessions is still recognized as a whole.

To recognize the same players' later sessions, the file also stores *keyed marks*: HMACs of player
ids under the team's training key, which is not in the file. Only a holder of the key can test them.
"""

import hashlib
import hmac
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goalie_sdk.corpus.conversion import encode_row_values, encode_rows
from goalie_sdk.corpus.table import Corpus, find_run_starts, is_model_action
from goalie_sdk.encoding import Encoder, Vocabulary
from goalie_sdk.evaluation.training_key import read_training_key
from goalie_sdk.recognizers.model_file import ModelInfo
from goalie_sdk.recording.columns import Indices, compute_offsets, expand_ranges

_MARKED_ACTIONS = 64  # per session
_MIN_SURPRISAL_BITS = 48
_MAX_MARKS = 1000
_MARK_BYTES = 6
_MARK_MODULUS = 1 << (8 * _MARK_BYTES)


class _SessionPrefixes(NamedTuple):
    """The first actions of each session.

    Attributes:
        ids: The columns `session` and `player`, with a row per session.
        offsets: The first row of each session in `content`, then the row count.
        content: The time and the model's inputs of each action.
    """

    ids: pl.DataFrame
    offsets: list[int]
    content: NDArray[np.float64]

    def compute_marks(self) -> list[int]:
        ranges = zip(self.ids.iter_rows(), pairwise(self.offsets), strict=True)
        return [
            _hash_bytes("\0".join(ids).encode() + self.content[start:end].tobytes())
            for ids, (start, end) in ranges
        ]


def compute_session_marks(corpus: Corpus, vocabulary: Vocabulary) -> tuple[str, ...]:
    """Return `TrainingSummary.session_marks` for a model of `corpus`."""
    prefixes = _extract_prefixes(corpus, vocabulary)
    marks = np.array(prefixes.compute_marks(), np.uint64)
    secret_marks = np.sort(marks[_estimate_surprisal_bits(prefixes) >= _MIN_SURPRISAL_BITS])
    corpus_mark = _combine_marks(int(marks.sum()))
    return tuple(sorted(map(_format_mark, {corpus_mark, *secret_marks[:_MAX_MARKS].tolist()})))


def compute_keyed_marks(corpus: Corpus, session_marks: tuple[str, ...]) -> tuple[str, ...]:
    """Return `TrainingSummary.keyed_marks`; empty without player ids or a training key."""
    players = corpus.events.filter(pl.col("player") != pl.col("session"))["player"].unique()
    if players.is_empty() or not (key := read_training_key(create=True)):
        return ()
    return tuple(sorted(_mark_players(players, key, session_marks).values())[:_MAX_MARKS])


class OverlapDetector:
    """Compares the parts of a scored source with the marks of one model file."""

    def __init__(self, info: ModelInfo) -> None:
        self._info = info
        self._marks = {*info.training.session_marks, *info.training.player_marks}
        self._mark_sum = 0
        self._players: set[str] = set()
        self._training_players: set[str] = set()

    def add_part(self, part: Corpus) -> None:
        """Check the sessions of `part`, which must have the model's props and rules."""
        if not self._marks:
            return
        if self._info.training.player_marks:
            rows, offsets = _find_marked_rows(part.events, self._info.vocabulary)
            players = part.events["player"].gather(rows[offsets]).to_list()
            marks = [_hash_bytes(player.encode()) for player in players]
        else:
            prefixes = _extract_prefixes(part, self._info.vocabulary)
            players, marks = prefixes.ids["player"].to_list(), prefixes.compute_marks()
        self._mark_sum += sum(marks)
        self._players.update(players)
        self._training_players.update(
            player
            for player, mark in zip(players, marks, strict=True)
            if _format_mark(mark) in self._marks
        )

    def iter_warnings(self) -> Iterator[str]:
        """Warn if the model was trained on any player of the added parts."""
        is_training_corpus = _format_mark(_combine_marks(self._mark_sum)) in self._marks
        training_players = self._training_players | self._find_players_by_key()
        if is_training_corpus or training_players:
            is_complete = is_training_corpus or training_players == self._players
            players = "these players" if is_complete else "some of these players"
            yield (
                f"The model was trained on {players}, so the scores are optimistic. Score other "
                "players, or cross-validate with `goalie compare` (in Python, `compare`)."
            )

    def _find_players_by_key(self) -> set[str]:
        keyed_marks = set(self._info.training.keyed_marks)
        if not keyed_marks or not (key := read_training_key()):
            return set()
        marks = _mark_players(self._players, key, self._info.training.session_marks)
        return {player for player, mark in marks.items() if mark in keyed_marks}


def _mark_players(players: Iterable[str], key: bytes, salt: tuple[str, ...]) -> dict[str, str]:
    """Return each player's keyed mark. `salt` makes the marks of different models unlinkable."""
    model_key = hmac.digest(key, "".join(salt).encode(), "sha256")
    return {
        player: hmac.digest(model_key, player.encode(), "sha256")[:_MARK_BYTES].hex()
        for player in players
    }


def _find_marked_rows(events: pl.DataFrame, vocabulary: Vocabulary) -> tuple[Indices, Indices]:
    """Return the rows of each session's first actions, and each session's offset among those."""
    rows = np.flatnonzero(events.select(is_model_action(vocabulary.rules)).to_numpy())
    starts = np.searchsorted(rows, np.flatnonzero(find_run_starts(events["session"])))
    counts = np.minimum(np.diff(starts, append=len(rows)), _MARKED_ACTIONS)
    return rows[expand_ranges(starts, counts)], compute_offsets(counts[counts > 0])


def _extract_prefixes(corpus: Corpus, vocabulary: Vocabulary) -> _SessionPrefixes:
    rows, offsets = _find_marked_rows(corpus.events, vocabulary)
    actions, encoder = corpus.events[rows], Encoder(vocabulary)
    inputs = encode_rows(actions, encoder), encode_row_values(actions, encoder)
    content = np.column_stack([actions["time"].to_numpy(), *inputs])
    content = np.nan_to_num(content, copy=False) + 0.0  # NaN and zero have several bit patterns
    ids = actions["session", "player"][offsets]
    return _SessionPrefixes(ids, [*offsets.tolist(), actions.height], content)


def _estimate_surprisal_bits(prefixes: _SessionPrefixes) -> NDArray[Any]:
    """Return the information in each session's least predictable column, under a bigram model."""
    starts = prefixes.offsets[:-1]
    times, *inputs = prefixes.content.T
    intervals = np.diff(times, prepend=0).round(6)
    intervals[starts] = 0
    value, previous = pl.col("value"), pl.col("previous")
    pair_count = pl.len().over(previous, value)
    # For a pair that occurs once, the previous value says nothing that an outsider could know.
    probability = (
        pl.when(pair_count > 1)
        .then(pair_count / pl.len().over(previous))
        .otherwise(pl.len().over(value) / pl.len())
    )
    session_bits = []
    for column in (intervals, *inputs):
        pairs = pl.DataFrame({"value": column, "previous": np.roll(column, 1)})
        bits = pairs.select(-probability.log(2)).to_series().to_numpy()
        session_bits.append(np.add.reduceat(bits, starts))
    return np.asarray(np.max(session_bits, axis=0))


def _combine_marks(mark_sum: int) -> int:
    """Hash the sum, so that the other marks cannot be subtracted from it."""
    return _hash_bytes((mark_sum % _MARK_MODULUS).to_bytes(_MARK_BYTES))


def _hash_bytes(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=_MARK_BYTES).digest())


def _format_mark(mark: int) -> str:
    return mark.to_bytes(_MARK_BYTES).hex()
