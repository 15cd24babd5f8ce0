"""Compressed, binary and JSON files."""

import gzip
import json
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pytest

import greencast
from greencast import InputError
from greencast.io import containers


@pytest.fixture
def climate(readings):
    return readings[["temperature", "humidity"]]


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)


def list_records(table):
    return json.loads(table.reset_index().to_json(orient="records", date_format="iso"))


WRITERS = {
    "gzip": lambda table, path: table.to_csv(path, compression="gzip"),
    "zip": lambda table, path: write_zip(
        path,
        {"logs/a.csv": table[:99].to_csv(), "logs/b.csv": table[99:].to_csv(), "README": "Logs", "__MACOSX/._a": "x"},
    ),
    "parquet": lambda table, path: table.to_parquet(path, engine="fastparquet"),
    "records": lambda table, path: path.write_text(json.dumps(list_records(table), indent=1)),
    "nested": lambda table, path: path.write_text(json.dumps({"site": {"id": 1}, "data": list_records(table)})),
    "keyed": lambda table, path: path.write_text(json.dumps({"log": dict(enumerate(list_records(table)))})),
    "columns": lambda table, path: path.write_text(json.dumps(pd.DataFrame(list_records(table)).to_dict("list"))),
    "lines": lambda table, path: path.write_text("\n".join(map(json.dumps, list_records(table)))),
    "nul tail": lambda table, path: path.write_bytes(table.to_csv().encode() + b"\0" * 4000),
}


@pytest.mark.parametrize("container", WRITERS)
def test_container_gives_same_table_as_text(climate, tmp_path, container):
    WRITERS[container](climate, path := tmp_path / "export.dat")
    inspection = greencast.inspect(path)
    pd.testing.assert_frame_equal(inspection.table, climate, check_freq=False)
    assert len("".join(inspection.notes)) < 200


@pytest.mark.parametrize("container", ["gzip", "zip", "parquet", "records"])
def test_truncated_container_raises_input_error(climate, tmp_path, container):
    WRITERS[container](climate, path := tmp_path / "export.dat")
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match=r"export\.dat is not a readable"):
        greencast.read(path)


@pytest.mark.parametrize("container", ["gzip", "zip", "parquet"])
def test_size_limit_applies_after_unpacking(tmp_path, monkeypatch, container):
    table = pd.DataFrame({"temperature": [20.0] * 200_000})
    WRITERS[container](table, path := tmp_path / "export.dat")
    monkeypatch.setattr(containers, "MAX_BYTES", 1_000_000)
    with pytest.raises(InputError, match="unpacked, is over the limit of 1 MB"):
        greencast.read(path)


def test_compressed_file_keeps_its_title(climate, tmp_path):
    (tmp_path / "north.csv.gz").write_bytes(gzip.compress(climate.to_csv().encode()))
    assert greencast.inspect(tmp_path / "north.csv.gz").name == "north"


@pytest.mark.parametrize("cell", ["Z1048576", "XFD2", "XFD1048576"])
def test_stray_workbook_cell_allocates_nothing(climate, tmp_path, cell):
    climate.to_excel(path := tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(path)
    book.active[cell] = "x"
    book.save(path)
    tracemalloc.start()
    table = greencast.read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pd.testing.assert_frame_equal(table, climate, check_freq=False)
    assert peak < 50e6
