import re
import zipfile

import pytest
import xlsxwriter

from goalie_sdk import corpus
from tests.support.corpus_samples import create_limited_source, get_load_error


def write_workbook(path, stray_cell, stray_value, **options):
    with xlsxwriter.Workbook(path, options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("A1", ["session", "action"])
        sheet.write_row("A2", ["s", "walk"])
        sheet.write(stray_cell, stray_value, workbook.add_format({"bold": True}))
    return path


@pytest.mark.parametrize("constant_memory", [False, True], ids=["shared", "inline"])
def test_sheet_with_a_distant_cell_is_rejected(tmp_path, constant_memory):
    path = write_workbook(tmp_path / "log.xlsx", "XFD1048576", "x", constant_memory=constant_memory)
    assert "sheet1, A1:XFD1048576, has 17,179,869,179 empty cells" in get_load_error(path)


def remove_cell_references(path, padding):
    """Remove each cell's `r`, and put `padding` before the last cell."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = re.sub(rb'<c r="\w+"', b"<c", parts["xl/worksheets/sheet1.xml"])
    index = sheet.rindex(b"<c ")
    parts["xl/worksheets/sheet1.xml"] = sheet[:index] + padding + sheet[index:]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def test_cells_without_references_are_read_and_count_toward_the_used_range(tmp_path):
    path = remove_cell_references(write_workbook(tmp_path / "log.xlsx", "C2", "note"), b"")
    assert corpus.load(path).events["action"].to_list() == ["walk"]
    remove_cell_references(write_workbook(path, "A1048576", "x"), b"<c/>" * 26)
    assert "A1:AA1048576, has 28,311,547 empty cells" in get_load_error(path)


def test_distant_cell_with_only_a_style_is_ignored(tmp_path):
    path = write_workbook(tmp_path / "log.xlsx", "XFD1048576", None)
    assert corpus.load(path).events["action"].to_list() == ["walk"]


def test_empty_cell_limit_is_inclusive(tmp_path):
    path = write_workbook(tmp_path / "log.xlsx", "AA2", "note")
    assert corpus.load(create_limited_source(path, max_empty_sheet_cells=49)).events.height == 1
    assert "the limit is 48" in get_load_error(
        create_limited_source(path, max_empty_sheet_cells=48)
    )


def test_workbook_has_a_decompressed_size_limit(tmp_path):
    path = write_workbook(tmp_path / "log.xlsx", "C2", "x" * 30_000)
    message = get_load_error(create_limited_source(path, max_unpacked_bytes=20_000))
    assert "decompresses to more than the limit of 20,000 bytes" in message
