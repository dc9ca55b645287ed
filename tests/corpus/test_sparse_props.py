import polars as pl
import pytest
from polars.testing import assert_frame_equal

from goalie_sdk import corpus, export
from goalie_sdk.corpus import Projection, Source, sparse_props
from tests.support.corpus_samples import action_record, write_recording


@pytest.fixture
def recording_path(tmp_path, monkeypatch):
    monkeypatch.setattr(sparse_props, "_CELLS_PER_SLICE", 5000)
    records = [
        action_record(seq, props={f"item_{seq % 100}": f'"{seq}",\\', f"item_{seq % 7}": seq})
        for seq in range(200)
    ]
    return write_recording(tmp_path / "a.goalie", {"s": [*records, action_record(200)]})


def test_export_scan_of_many_props_yields_parts_of_bounded_size(recording_path):
    parts = [part.events for part in Source.of(recording_path).scan(Projection.EXPORT)]
    assert max(part.height for part in parts) == 51
    assert_frame_equal(pl.concat(parts), corpus.load(recording_path).events)


def test_export_scan_counts_dropped_rows_in_one_slice_only(recording_path):
    copy_path = recording_path.with_name("copy.goalie")
    copy_path.write_bytes(recording_path.read_bytes())
    parts = Source.of([recording_path, copy_path]).scan(Projection.EXPORT)
    assert [part.dropped_rows.duplicates for part in parts] == [201, 0, 0, 0]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_export_of_many_props_loads_back_and_merges_with_its_source(recording_path, suffix):
    first_path, second_path = (recording_path.with_name(name + suffix) for name in "bc")
    assert export(recording_path, first_path) == 201
    assert export([recording_path, first_path], second_path) == 201
    assert_frame_equal(corpus.load(second_path).events, corpus.load(recording_path).events)
