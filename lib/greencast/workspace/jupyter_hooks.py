"""JupyterLab's pre-save hook for `make lab`, and the kernel extension for `make reproduce`."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from greencast.errors import InputError
from greencast.io.option_parser import READ_OPTIONS

WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


def prepare_notebook_for_saving(model: dict[str, Any], path: str, contents_manager: Any) -> None:
    if model["type"] == "notebook":
        restore_kernel_metadata(model, path, contents_manager)
        remove_stateless_widgets(model["content"])


def remove_stateless_widgets(notebook: dict[str, Any]) -> None:
    """Remove widget outputs unless `notebook` stores their state; without it they reopen as an error message."""
    if "widgets" not in notebook["metadata"]:
        for cell in notebook["cells"]:
            if "outputs" in cell:
                cell["outputs"] = [
                    output for output in cell["outputs"] if WIDGET_MIME_TYPE not in output.get("data", {})
                ]


def restore_kernel_metadata(model: dict[str, Any], path: str, contents_manager: Any) -> None:
    """Keep the stored kernel metadata unless the kernel's name changed, so that opening a notebook makes no diff."""
    with suppress(OSError, ValueError, KeyError, TypeError):  # A new file, or not a notebook.
        new = model["content"]["metadata"]
        old = json.loads(Path(contents_manager.root_dir, path.lstrip("/")).read_bytes())["metadata"]
        if old["kernelspec"]["name"] == new["kernelspec"]["name"]:
            new.update({key: old[key] for key in ["kernelspec", "language_info"]})


def format_error_for_make(error: InputError) -> str:
    """Spell a read option as in READ, and any other parameter as in the notebook."""
    hint = "With make, such options go in READ, as in READ='--unit F'."
    return f"{error.message} {hint}" if error.parameter in READ_OPTIONS else str(error)


def load_ipython_extension(shell: Any) -> None:
    """Format each InputError inside the kernel, since papermill receives only its class name and text."""

    def display_error(shell: Any, error_type: type, error: InputError, *_: Any, **__: Any) -> None:
        shell.showtraceback((InputError, InputError(format_error_for_make(error)), None))

    shell.set_custom_exc((InputError,), display_error)
