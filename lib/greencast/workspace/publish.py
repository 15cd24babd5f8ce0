"""Copy a finished run on real data into outputs/ and notebooks/."""

import shutil
from pathlib import Path

import nbformat

from greencast.errors import InputError
from greencast.workspace.run import Run

PAPER_PROFILE_TABLES = ["03_scores.csv", "03_gains.csv", "04_scores.csv"]


def publish_run(run: Run) -> None:
    """Publish a default run's page, figures, tables and executed notebooks, or a paper run's LSTM scores."""
    if run.simulated or run.user_dataset or run.profile_name == "quick" or not (run.directory / "README.md").exists():
        raise InputError("Publishing needs a finished default or paper run on the papers' real data: make reproduce")
    outputs = run.root / "outputs"
    if run.profile_name == "paper":
        (outputs / "paper_profile").mkdir(exist_ok=True)
        for name in PAPER_PROFILE_TABLES:
            shutil.copy(run.directory / "tables" / name, outputs / "paper_profile")
        return
    notebooks = {path.name: _read_stripped_notebook(path) for path in run.directory.glob("notebooks/*.ipynb")}
    for name, notebook in notebooks.items():
        current = nbformat.read(run.root / "notebooks" / name, as_version=4)
        if [cell.source for cell in current.cells] != [cell.source for cell in notebook.cells]:
            raise InputError(f"notebooks/{name} has been edited since the run. Run: make reproduce")
    for name in ["figures", "tables"]:
        shutil.rmtree(outputs / name, ignore_errors=True)
        # A vector figure contains the readings, which may not be redistributed.
        shutil.copytree(run.directory / name, outputs / name, ignore=shutil.ignore_patterns("*.pdf", "*.tex"))
    shutil.copy(run.directory / "README.md", outputs)
    for name, notebook in notebooks.items():
        nbformat.write(notebook, run.root / "notebooks" / name)


def _read_stripped_notebook(path: Path) -> nbformat.NotebookNode:
    """Read an executed notebook without papermill's injected cell or timings."""
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata = {key: notebook.metadata[key] for key in ["kernelspec", "language_info"]}
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", [])]
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), start=1):
        for part in [cell, *cell.outputs]:
            if "execution_count" in part:
                part["execution_count"] = count
    return notebook
