"""Notebook execution, publishing and conventions. nbval runs the notebooks themselves."""

import os
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import nbformat
import papermill
import pytest
from nbclient.output_widget import OutputWidget
from nbformat.v4 import new_code_cell, new_notebook, new_output

from greencast.errors import InputError
from greencast.workspace.jupyter_hooks import WIDGET_MIME_TYPE, prepare_notebook_for_saving
from greencast.workspace.kernel_client import PollingKernelManager
from greencast.workspace.publish import publish_run
from greencast.workspace.reproduce import NotebookError, run_notebooks
from greencast.workspace.run import Run

NBVAL_TAG = "nbval-check-output"
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}


def find_tagged_cells(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def test_every_notebook_has_parameters_and_stored_output_for_nbval(root):
    paths = sorted(root.glob("notebooks/*.ipynb"))
    assert len(paths) >= 7
    for path in paths:
        notebook = nbformat.read(path, 4)
        assert len(find_tagged_cells(notebook, "parameters")) == 1, path.name
        assert find_tagged_cells(notebook, NBVAL_TAG) and all(
            cell.outputs for cell in find_tagged_cells(notebook, NBVAL_TAG)
        ), path.name


def test_nbval_detects_changed_library_result(root, tmp_path):
    """Run notebook 02, as far as its first checked cell, on a copy of lib/ with a wrong Rastrigin function."""
    shutil.copytree(root / "lib", tmp_path / "lib")
    module = tmp_path / "lib/greencast/papers/ipso_lstm/rastrigin.py"
    module.write_text(module.read_text(encoding="utf-8").replace("10 * np.cos", "9 * np.cos"), encoding="utf-8")
    notebook = nbformat.read(root / "notebooks/02_rastrigin_ipso_vs_pso.ipynb", 4)
    del notebook.cells[notebook.cells.index(find_tagged_cells(notebook, NBVAL_TAG)[0]) + 1 :]
    nbformat.write(notebook, tmp_path / "02.ipynb")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "--nbval-lax", "02.ipynb"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "lib"), "GREENCAST_SOURCE": "simulated"},
        capture_output=True,
        text=True,
    )
    assert "1 failed, 2 passed" in result.stdout
    assert "[3.0, 4.0, 57.75]" in result.stdout


def create_workspace(directory, source, simulated):
    cells = [new_code_cell("profile = data = None", metadata={"tags": ["parameters"]}), new_code_cell(source)]
    (directory / "notebooks").mkdir()
    nbformat.write(new_notebook(cells=cells, metadata=KERNEL), directory / "notebooks/01_a.ipynb")
    return Run(
        "default", simulated, directory, directory / f"outputs/runs/{'simulated' if simulated else 'real'}-default"
    )


def test_failing_notebook_fails_run_and_names_cell(tmp_path):
    run = create_workspace(tmp_path, "answer = 1 / 0", simulated=True)
    with pytest.raises(
        NotebookError, match=r"01_a.ipynb failed in cell In \[3\] with ZeroDivisionError.*\n\nanswer = 1 / 0"
    ):
        run_notebooks(run)
    assert not (run.directory / "README.md").exists()


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        ("'date_order', 'dmy'", "01_a.ipynb: Pass --date-order dmy. With make, such options go in READ"),
        ("'particles', 5", r"01_a.ipynb: Pass particles=5\.$"),
    ],
)
def test_input_error_in_notebook_is_formatted_for_make(tmp_path, parameter, expected):
    source = f"""
from greencast.errors import InputError, Parameter
class SpecificError(InputError): pass
parameter = Parameter({parameter})
raise SpecificError(t"Pass {{parameter}}.")"""
    with pytest.raises(InputError, match=expected):
        run_notebooks(create_workspace(tmp_path, source, simulated=True))


def test_simulated_run_is_labelled_has_no_verdict_and_is_not_published(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("GREENCAST_RUNS", raising=False)
    source = """
from greencast.evaluation.verdicts import Claim, Verdict
from greencast.plots import create_panels
from greencast.workspace.run import Run
run = Run.start(profile, data)
figure, _ = create_panels()
run.figure(figure, "01_empty", "A caption.")
assert figure.texts[0].get_text() == "simulated data"
run.claims([Claim("X", "A beats B", "1", "2", Verdict.HOLDS)], "01")"""
    run = create_workspace(tmp_path, source, simulated=True)
    page = run_notebooks(run).read_text(encoding="utf-8")
    output_lines = capsys.readouterr().out.splitlines()
    assert "SIMULATED" in output_lines[0] and "SIMULATED" in output_lines[-1] and "SIMULATED" in page
    assert "**no verdict on simulated data**" in page and "**holds**" not in page and "(figures/01_empty.png)" in page
    assert (run.directory / "tables/claims.csv").read_text().splitlines() == [
        "paper,claim,published,ours,verdict",
        "X,A beats B,1,2,no verdict on simulated data",
    ]
    with pytest.raises(InputError, match="real data"):
        publish_run(run)


def test_publish_strips_widgets_and_rejects_edited_notebook(tmp_path):
    run = create_workspace(tmp_path, "import ipywidgets; display(ipywidgets.IntSlider()); print(42)", simulated=False)
    run_notebooks(run)
    for directory in ["figures", "tables"]:
        (run.directory / directory).mkdir(exist_ok=True)
    publish_run(run)
    path = tmp_path / "notebooks/01_a.ipynb"
    text = path.read_text()
    assert '"42\\n"' in text and not any(word in text for word in ["papermill", "widget-", "injected", str(tmp_path)])
    path.write_text(text.replace("print(42)", "print(43)"))
    with pytest.raises(InputError, match="edited since"):
        publish_run(run)


def test_save_hook_preserves_kernel_metadata(root):
    for path in root.glob("notebooks/*.ipynb"):
        notebook = nbformat.read(path, 4)
        notebook.metadata.language_info.update(version="3.14.0", file_extension=".py")
        model = {"type": "notebook", "content": notebook}
        prepare_notebook_for_saving(model, f"/notebooks/{path.name}", SimpleNamespace(root_dir=root))
        assert nbformat.writes(nbformat.from_dict(notebook)) + "\n" == path.read_text(encoding="utf-8")


@pytest.mark.parametrize(("metadata", "expected_count"), [({}, 1), ({"widgets": {}}, 2)])
def test_save_hook_removes_widget_outputs_without_state(tmp_path, metadata, expected_count):
    outputs = [new_output("display_data", {"image/png": ""}), new_output("display_data", {WIDGET_MIME_TYPE: {}})]
    notebook = new_notebook(cells=[new_code_cell(outputs=outputs)], metadata=KERNEL | metadata)
    prepare_notebook_for_saving(
        {"type": "notebook", "content": notebook}, "a.ipynb", SimpleNamespace(root_dir=tmp_path)
    )
    assert notebook.cells[0].outputs == outputs[:expected_count]


def test_slider_is_saved_as_its_current_figure(tmp_path):
    source = """
import ipywidgets
from greencast.plots import create_panels
from greencast.workspace.run import Run
Run.start(profile, data, announce=False).show_figure_slider(lambda index: create_panels()[0], 5, "frame")
(slider,) = [widget for widget in ipywidgets.Widget.widgets.values() if isinstance(widget, ipywidgets.IntSlider)]
slider.value = slider.max"""
    run = create_workspace(tmp_path, source, simulated=True)
    run_notebooks(run)
    outputs = nbformat.read(run.directory / "notebooks/01_a.ipynb", 4).cells[-1].outputs
    (output,) = [output for output in outputs if output.output_type == "display_data"]
    assert "image/png" in output.data and output.metadata["image/png"]["alt"] == "frame 4"


def test_reply_is_received_after_client_answers_output_widget(tmp_path, monkeypatch):
    """The delay makes the cell's reply arrive before the client's send, which then consumes the read event."""
    sync_state = OutputWidget.sync_state
    monkeypatch.setattr(OutputWidget, "sync_state", lambda widget: (time.sleep(0.5), sync_state(widget)))
    source = "import ipywidgets, time\nwith ipywidgets.Output():\n    display(1)\ntime.sleep(0.1)"
    create_workspace(tmp_path, source, simulated=True)
    notebook = nbformat.read(path := tmp_path / "notebooks/01_a.ipynb", 4)
    # The last two cells outlast POLL_SECONDS, so each is probed while the kernel is busy.
    notebook.cells += [new_code_cell("time.sleep(2.2)"), new_code_cell("time.sleep(2.2); 42")]
    nbformat.write(notebook, path)
    notebook = papermill.execute_notebook(path, None, kernel_manager_class=PollingKernelManager, progress_bar=False)
    assert notebook.cells[-1].outputs[-1].data["text/plain"] == "42"


def test_idle_kernel_without_reply_fails_run(tmp_path):
    source = """
session = get_ipython().kernel.session
send = session.send
def drop_execute_reply(stream, message_type, *arguments, **keywords):
    return send(None if message_type == "execute_reply" else stream, message_type, *arguments, **keywords)
session.send = drop_execute_reply"""
    with pytest.raises(NotebookError, match=r"01_a\.ipynb: The kernel is idle"):
        run_notebooks(create_workspace(tmp_path, source, simulated=True))


def test_published_notebooks_have_no_stderr_or_error_output(root):
    for path in root.glob("notebooks/*.ipynb"):
        outputs = [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]
        assert outputs, path.name
        assert not [output for output in outputs if output.get("name") == "stderr" or output.output_type == "error"]
