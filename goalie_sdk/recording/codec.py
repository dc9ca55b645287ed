"""The stored form of a block: a summary, then one Zstandard frame with a header and the arrays.

Every array is stored as unsigned integers in byte planes: all lowest bytes, then all second bytes,
up to the last plane that is not zero. Each plane gets its own entropy table.
"""

import struct
from collections.abc import Iterator, Mapping
from compression import zstd
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from goalie_sdk.recording.block import Block
from goalie_sdk.recording.columns import REQUIRED_COLUMNS, Columns, Indices, prune_dictionary

_SUMMARY, _HEADER_LENGTH = struct.Struct("<III"), struct.Struct("<I")
_DECIMAL_SCALES = (1, 10, 100, 1000, 10**6, 10**9)
_RAW_FLOATS = 0  # the scale of a number column that is stored as IEEE 754 bit patterns
_PRESENCE_SUFFIX, _PROP_NUMBERS = ".present", "prop_numbers"
_RUN_ARRAYS = ("run_lengths", "written", "written" + _PRESENCE_SUFFIX)  # one item per run


class BlockSummary(NamedTuple):
    """What a reader needs to select blocks without decompressing them."""

    min_bucket: int
    max_bucket: int
    record_count: int


class _Header(Struct, omit_defaults=True):
    """`arrays` has the name, length and plane count of each array, in storage order."""

    sessions: list[str]
    players: list[str]
    goal_renames: dict[str, str]
    dictionaries: dict[str, list[Any]]
    scales: dict[str, int]
    arrays: list[tuple[str, int, int]]
    key_id: str | None = None


_decode_header = msgpack.Decoder(_Header).decode


def summarize_block(block: Block) -> BlockSummary:
    """Return the summary of a block that has runs."""
    return BlockSummary(int(block.buckets.min()), int(block.buckets.max()), block.record_count)


def encode_block(block: Block) -> bytes:
    """Return the stored form of a block that has runs. It omits null columns and unused values."""
    header = _Header(block.sessions, block.players, block.goal_renames, {}, {}, [], block.key_id)
    integers: dict[str, NDArray[Any]] = {"run_lengths": block.run_lengths}
    arrays: dict[str, NDArray[Any]] = {**block.columns.arrays, "written": block.written}
    if arrays.pop(_PROP_NUMBERS, None) is not None:
        arrays |= _split_prop_numbers(block.columns)
    for name, array in arrays.items():
        if dictionary := block.columns.dictionaries.get(name):
            if name in REQUIRED_COLUMNS or array.any():
                integers[name], header.dictionaries[name] = prune_dictionary(array, dictionary)
        elif (is_present := ~np.isnan(array)).any():
            integers[name + _PRESENCE_SUFFIX] = is_present
            integers[name], header.scales[name] = _encode_numbers(array[is_present])
    planes = []
    for name, array in integers.items():
        plane_count = (int(array.max(initial=0)).bit_length() + 7) // 8
        header.arrays.append((name, len(array), plane_count))
        item_bytes = array.astype("<u8", copy=False).view(np.uint8)
        planes += [item_bytes[index::8].tobytes() for index in range(plane_count)]

    encoded_header, compressor = msgpack.encode(header), zstd.ZstdCompressor(level=1)
    sections = [_HEADER_LENGTH.pack(len(encoded_header)) + encoded_header, *planes]
    frame = [compressor.compress(section, compressor.FLUSH_BLOCK) for section in sections]
    summary = _SUMMARY.pack(*summarize_block(block))
    return b"".join([summary, *frame, compressor.flush()])


def decode_summary(data: bytes) -> BlockSummary:
    """Return the summary of a stored block."""
    return BlockSummary(*_SUMMARY.unpack_from(data))


class _StoredArrays(Mapping[str, NDArray[Any]]):
    """The arrays of a decompressed block. Each is decoded on first use, since most go unread."""

    def __init__(self, header: _Header, content: NDArray[np.uint8]) -> None:
        self._header, self._planes = header, dict[str, NDArray[np.uint8]]()
        for name, length, plane_count in header.arrays:
            self._planes[name] = content[: plane_count * length].reshape(plane_count, length)
            content = content[plane_count * length :]
        names = (name.partition(".")[0] for name in self._planes if name not in _RUN_ARRAYS)
        self._columns: dict[str, NDArray[Any] | None] = dict.fromkeys(names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        if (array := self._columns[name]) is None:
            array = self._join_prop_numbers() if name == _PROP_NUMBERS else self.decode_array(name)
            self._columns[name] = array
        return array

    def decode_array(self, name: str) -> NDArray[Any]:
        """Return the codes or the numbers of the stored array `name`."""
        if (scale := self._header.scales.get(name)) is None:
            return _join_planes(self._planes[name], "<u4")
        is_present = _join_planes(self._planes[name + _PRESENCE_SUFFIX], "u1").view(np.bool_)
        numbers = np.full(len(is_present), np.nan)
        numbers[is_present] = _decode_numbers(_join_planes(self._planes[name], "<u8"), scale)
        return numbers

    def _join_prop_numbers(self) -> NDArray[np.float64]:
        """Reverse `_split_prop_numbers`."""
        names = [name for name in self._header.scales if name.startswith(_PROP_NUMBERS)]
        cells, _ = _sort_cells_by_name(Columns.from_arrays(self, self._header.dictionaries))
        numbers = np.empty(len(cells))
        numbers[cells] = np.fmax.reduce(list(map(self.decode_array, names)))
        return numbers


def _join_planes(planes: NDArray[np.uint8], dtype: str) -> NDArray[Any]:
    integers = np.zeros(planes.shape[1], dtype)
    for index, plane in enumerate(planes):
        integers.view(np.uint8)[index :: integers.itemsize] = plane
    return integers


def decode_block(data: bytes) -> Block:
    """Reverse `encode_block`."""
    content = zstd.decompress(data[_SUMMARY.size :])
    offset = _HEADER_LENGTH.size + _HEADER_LENGTH.unpack_from(content)[0]
    header = _decode_header(content[_HEADER_LENGTH.size : offset])
    arrays = _StoredArrays(header, np.frombuffer(content, np.uint8, offset=offset))
    return Block(
        header.sessions,
        header.players,
        arrays.decode_array("written"),
        arrays.decode_array("run_lengths").astype(np.int64),
        Columns.from_arrays(arrays, header.dictionaries),
        header.goal_renames,
        header.key_id,
    )


def _sort_cells_by_name(columns: Columns) -> tuple[Indices, Indices]:
    """Return the cells in the stable order of their prop names, and the rank of each one's name."""
    names, name_indices = columns.index_cell_names()
    ranks = np.empty(len(names), np.min_scalar_type(len(names)))  # NumPy radix-sorts small types
    ranks[sorted(range(len(names)), key=names.__getitem__)] = np.arange(len(names))
    order = np.argsort(cell_ranks := ranks[name_indices], kind="stable")
    return order, cell_ranks[order]


def _split_prop_numbers(columns: Columns) -> dict[str, NDArray[np.float64]]:
    """Return a number column for each scale, with the props for which it is the first lossless one.

    The cells are sorted by name, so that differences are between successive values of one prop.
    """
    order, ranks = _sort_cells_by_name(columns)
    numbers, parts = columns.arrays[_PROP_NUMBERS][order], {}
    for scale in _DECIMAL_SCALES:
        is_inexact = (_scale_numbers(numbers, scale) / scale != numbers) & ~np.isnan(numbers)
        is_selected = np.bincount(ranks, is_inexact)[ranks] == 0
        parts[f"{_PROP_NUMBERS}.{scale}"] = np.where(is_selected, numbers, np.nan)
        numbers[is_selected] = np.nan
    return parts | {f"{_PROP_NUMBERS}.{_RAW_FLOATS}": numbers}


def _scale_numbers(numbers: NDArray[np.float64], scale: int) -> NDArray[np.float64]:
    scaled: NDArray[np.float64] = np.rint(np.clip(numbers * scale, -(2**53), 2**53))
    return scaled


def _encode_numbers(numbers: NDArray[np.float64]) -> tuple[NDArray[np.uint64], int]:
    """Return the zigzag-coded differences of `numbers * scale`, and the first lossless scale."""
    bit_patterns = numbers.view(np.uint64)
    for scale in _DECIMAL_SCALES:
        integers = _scale_numbers(numbers, scale).astype(np.int64)
        if np.array_equal((integers / scale).view(np.uint64), bit_patterns):
            differences = np.diff(integers, prepend=0)
            return ((differences << 1) ^ (differences >> 63)).view(np.uint64), scale
    return bit_patterns, _RAW_FLOATS


def _decode_numbers(integers: NDArray[np.uint64], scale: int) -> NDArray[np.float64]:
    if scale == _RAW_FLOATS:
        return integers.view(np.float64)
    zigzag = integers.view(np.int64)
    numbers: NDArray[np.float64] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1)) / scale
    return numbers
