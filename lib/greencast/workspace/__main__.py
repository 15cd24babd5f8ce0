"""The entry point of `make reproduce` and `make publish`."""

import argparse
import sys

from greencast.errors import InputError
from greencast.workspace.jupyter_hooks import format_error_for_make
from greencast.workspace.publish import publish_run
from greencast.workspace.reproduce import NotebookError, run_notebooks
from greencast.workspace.run import Run

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["reproduce", "publish"])
    try:
        if parser.parse_args().action == "publish":
            publish_run(Run.from_options(data="real"))
        else:
            print(run_notebooks(Run.from_options()))
    except InputError as error:
        sys.exit(format_error_for_make(error))
    except NotebookError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command resumes from the trial logs.")
