import subprocess
import sys

import pytest

from greencast.datasets import corpus


@pytest.mark.parametrize(
    ("split", "expected"),
    [("test", ["agc2031", "skien2025"]), ("training", ["israel2025", "new"]), ("a", ["israel2025"]), ("b", [])],
)
def test_list_sites_separates_test_sites_from_training_sites(monkeypatch, tmp_path, split, expected):
    (tmp_path / "sources.tsv").touch()
    (tmp_path / "greenhouses").mkdir()
    for site in ["agc2031", "skien2025", "israel2025", "new"]:
        (tmp_path / f"greenhouses/{site}__main.csv.gz").touch()
    monkeypatch.setenv("GREENCAST_CORPUS", str(tmp_path))
    assert list(corpus.list_sites(split)) == expected


def test_corpus_imports_without_pooch():
    script = "import sys; sys.modules['pooch'] = None; import greencast.datasets.corpus"
    subprocess.run([sys.executable, "-c", script], check=True)
