"""A run: one profile on one data source, and the directory that its notebooks write into."""

import glob
import hashlib
import json
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from greencast import files, plots
from greencast.datasets import download, public, synthetic
from greencast.errors import InputError
from greencast.evaluation.verdicts import Claim, Verdict
from greencast.io.option_parser import parse_read_options
from greencast.io.selection import parse_names
from greencast.papers.profiles import PROFILES, Profile
from greencast.workspace.table_export import to_markdown, write_table
from greencast.workspace.user_dataset import UserDataset, select_default_covariates

type UserFiles = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
SIMULATED_NOTICE = "This run uses SIMULATED data, so it gives no verdict on either paper."
QUICK_NOTICE = "The quick profile trains small models on few folds, so its verdicts mean little. Use PROFILE=default."


def display_markdown(text: str) -> None:
    display(Markdown(text))


def find_workspace_root() -> Path:
    """Return the nearest directory, from the working directory upward, that contains `notebooks/`."""
    return next((path for path in [Path.cwd(), *Path.cwd().parents] if (path / "notebooks").is_dir()), Path.cwd())


def find_user_file(name: str | os.PathLike[str]) -> Path:
    """Resolve `name` against the working directory, then against the workspace root, where JupyterLab opens."""
    path = Path(name).expanduser()
    return next((candidate for candidate in [path, find_workspace_root() / path] if os.path.exists(candidate)), path)


def find_user_files(files: UserFiles) -> list[Path]:
    """Resolve a path or a sequence of them. Text that names no file is split and expanded as a shell would."""
    if isinstance(files, os.PathLike) or (isinstance(files, str) and os.path.exists(find_user_file(files))):
        return [find_user_file(files)]
    try:
        names = shlex.split(files) if isinstance(files, str) else files
    except ValueError:  # An apostrophe in the name of a missing file.
        names = [str(files)]
    paths = []
    for name in names:
        pattern = os.path.expanduser(name)
        roots = [] if os.path.exists(find_user_file(name)) else [Path.cwd(), find_workspace_root()]
        matches = ([root / match for match in sorted(glob.glob(pattern, root_dir=root))] for root in roots)
        paths += next(filter(None, matches), [find_user_file(name)])
    is_one_missing_file = isinstance(files, str) and not any(path.exists() for path in paths)
    return [Path(str(files))] if is_one_missing_file else list(dict.fromkeys(paths))


@dataclass(frozen=True)
class Run:
    profile_name: str
    simulated: bool
    root: Path
    directory: Path
    user_dataset: UserDataset | None = None

    @classmethod
    def from_options(
        cls,
        profile: str | None = None,
        data: str | None = None,
        file: UserFiles | None = None,
        options: Mapping[str, str | None] | None = None,
        targets: str | Sequence[str] | None = None,
        inputs: str | Sequence[str] | None = None,
    ) -> Run:
        """Resolve a run. Unset arguments come from $GREENCAST_PROFILE, _SOURCE, _FILE, _READ, _TARGETS and _INPUTS.

        `file` is one or more files of one greenhouse which, read with `options`, replace the papers' data. `data` is
        "real" or "simulated"; by default, real if the files are available. $GREENCAST_RUNS replaces outputs/runs as
        the parent of the run directories.
        """
        profile = profile or _get_variable("PROFILE") or "default"
        data = data or _get_variable("SOURCE")
        if profile not in PROFILES:
            raise InputError(f"PROFILE should be one of {', '.join(PROFILES)}; got {profile!r}.")
        if data not in ("", "real", "simulated"):
            raise InputError(f"DATA should be real or simulated; got {data!r}.")
        root = find_workspace_root()
        runs_directory = Path(_get_variable("RUNS") or root / "outputs" / "runs")
        default_file = _get_variable("FILE")
        if not file or (default_file and _resolve_files(file) == _resolve_files(default_file)):
            file = default_file
            options = options or parse_read_options(_get_variable("READ"))
            targets = targets or _get_variable("TARGETS")
            inputs = inputs or _get_variable("INPUTS")
        if file:
            dataset = UserDataset(find_user_files(file), options or {}, parse_names(targets), parse_names(inputs))
            # The suffix avoids the directories of the runs on the papers' data.
            stem = dataset.stem + "-file" * (dataset.stem.lower() in ("real", "simulated"))
            return cls(profile, dataset.inspection.simulated, root, runs_directory / f"{stem}-{profile}", dataset)
        if targets or inputs or options:
            raise InputError("Targets, inputs and read options apply to a file of your own; name it too.")
        data = "real" if data != "simulated" and _fetch_datasets(root, is_required=data == "real") else "simulated"
        return cls(profile, data == "simulated", root, runs_directory / f"{data}-{profile}")

    @classmethod
    def start(cls, *arguments: Any, announce: bool = True, **keywords: Any) -> Run:
        """Start a notebook: call `from_options`, set the theme and, if `announce`, display the profile and data."""
        run = cls.from_options(*arguments, **keywords)
        plots.apply_theme()
        pd.set_option("display.max_columns", 30, "display.max_colwidth", 100, "display.max_rows", 100)
        if announce:
            notice = f"**{run.notice}**" if run.notice else ""
            display_markdown(f"Profile: **{run.profile_name}**. Data: **{run.source}**. {notice}")
        return run

    @property
    def source(self) -> str:
        return f"the file {self.user_dataset.name}" if self.user_dataset else "simulated" if self.simulated else "real"

    @property
    def notice(self) -> str:
        """Why this run's verdicts cannot be relied on, or an empty string."""
        return SIMULATED_NOTICE if self.simulated else QUICK_NOTICE if self.profile_name == "quick" else ""

    @property
    def profile(self) -> Profile:
        return PROFILES[self.profile_name]

    @property
    def cache_directory(self) -> Path:
        return self.directory / "trials"

    @property
    def benchmark_directory(self) -> Path:
        """The committed benchmarks are of real data; any other run has its own."""
        return (self.directory if self.user_dataset or self.simulated else self.root / "outputs") / "benchmarks"

    @property
    def benchmark_profile(self) -> Profile:
        """Runs on the real data share the benchmarks of the default profile."""
        return self.profile if self.user_dataset or self.simulated else PROFILES["default"]

    def load_benchmark(self, name: str) -> Any:
        """Return the stored benchmark result `name`, or None if there is none."""
        path = self.benchmark_directory / f"{name}.json"
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None

    def greenhouse(self, name: str) -> pd.DataFrame:
        """Return a Bleiswijk compartment's readings as published, or their synthetic equivalent."""
        if self.simulated:
            return synthetic.simulate_greenhouse(name)
        return public.load_greenhouse(name, self.root / "data/raw")

    def iflytek(self) -> public.Competition:
        """Return the iFLYTEK competition's tables, or their synthetic equivalents."""
        return synthetic.simulate_iflytek() if self.simulated else public.load_iflytek(self.root / "data/raw")

    def houses(self, *, raw: bool = False) -> dict[str, pd.DataFrame]:
        """Return the user's table, uncleaned if `raw`, or the tomato and cucumber compartments, always uncleaned."""
        if dataset := self.user_dataset:
            return {dataset.name: dataset.inspection.raw if raw else dataset.inspection.table}
        return {crop: self.greenhouse(crop) for crop in ["tomato", "cucumber"]}

    @property
    def targets(self) -> list[str]:
        return self.user_dataset.targets if self.user_dataset else ["temperature", "humidity"]

    @property
    def inputs(self) -> list[str]:
        return self.user_dataset.inputs if self.user_dataset else []

    def select_covariates(self, table: pd.DataFrame, target: str) -> list[str]:
        """Return the inputs that the user named or, by default, the usable columns of `table` other than `target`."""
        return self.inputs or select_default_covariates(table, target)

    def prepare_path(self, *parts: str) -> Path:
        """Return a path in the run directory, after creating its parent."""
        path = self.directory.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def get_house_directory(self, dataset: UserDataset) -> Path:
        """Return an output directory that is unique to the file and house of `dataset`."""
        house = repr(
            [*_resolve_files(dataset.paths), *(dataset.options.get(name) for name in ["sensor", "temperature"])]
        )
        digest = hashlib.sha256(house.encode()).hexdigest()[:6]
        return self.directory.parent / "your_greenhouse" / f"{dataset.stem}-{digest}"

    def format_relative_path(self, path: Path) -> str:
        return os.path.relpath(path, self.root)

    def show_figure(self, figure: Figure, caption: str = "", simulated: bool | None = None) -> bytes:
        """Display `figure`, watermarked if `simulated` (by default, if the run is), and return its PNG."""
        return display_image(self._render_figure(figure, simulated), caption)

    def show_figure_slider(self, plot_frame: Callable[[int], Figure], frame_count: int, description: str) -> None:
        """Display `plot_frame(0)` and a slider that selects the frame index.

        The figure is an ordinary output, not an Output widget's, so a saved notebook keeps it.
        """
        from ipywidgets import IntSlider

        def render_frame(index: int) -> Image:
            return Image(self._render_figure(plot_frame(index)), alt=f"{description} {index}")

        slider = IntSlider(max=frame_count - 1, description=description, continuous_update=False)
        display(slider)
        handle = display(render_frame(0), display_id=True)
        slider.observe(lambda change: handle.update(render_frame(change.new)), "value")

    def _render_figure(self, figure: Figure, simulated: bool | None = None) -> bytes:
        if self.simulated if simulated is None else simulated:
            figure.text(0.5, 0.5, "simulated data", size=40, alpha=0.13, rotation=15, ha="center", va="center")
        return plots.render_png(figure)

    def figure(self, figure: Figure, name: str, caption: str, simulated: bool | None = None) -> None:
        """Display `figure` and add it to the gallery as PNG and PDF. `name` starts with the notebook's number."""
        self._save_image(self.show_figure(figure, caption, simulated), name, "png", caption)
        figure.savefig(self.prepare_path("figures", f"{_to_stem(name)}.pdf"), metadata={"CreationDate": None})

    def save_animation(self, gif: bytes, name: str, caption: str) -> None:
        self._save_image(display_image(gif, caption), name, "gif", caption)

    def _save_image(self, image: bytes, name: str, extension: str, caption: str) -> None:
        self.prepare_path("figures", f"{_to_stem(name)}.{extension}").write_bytes(image)
        self.prepare_path("captions", f"{_to_stem(name)}.txt").write_text(caption, encoding="utf-8")

    def table(self, table: pd.DataFrame | pd.Series, name: str, decimals: int = 4) -> pd.DataFrame:
        """Round `table` to `decimals`, save it as CSV and LaTeX with its index if that is named, and return it."""
        rounded = pd.DataFrame(table).round(decimals)
        write_table(rounded.reset_index(drop=not any(table.index.names)), self.prepare_path("tables", _to_stem(name)))
        return rounded

    def save_predictions(self, forecasts: pd.DataFrame, name: str) -> None:
        """Write a forecast table to `predictions/`, which is never published, since it holds the readings."""
        files.write_table(self.prepare_path("predictions", f"{_to_stem(name)}.csv"), forecasts)

    def claims(self, claims: Sequence[Claim], name: str) -> None:
        """Display `claims` and store them under `name` for the claims table."""
        claims = [claim._replace(verdict=Verdict.SIMULATED) for claim in claims] if self.simulated else claims
        rows = [claim.to_row(self.profile_name == "quick") for claim in claims]
        self.prepare_path("claims", f"{name}.json").write_text(json.dumps(rows, indent=1))
        if rows:
            display_markdown(to_markdown(pd.DataFrame(rows).drop(columns="paper")))
        if rows and self.notice:
            display_markdown(f"**{self.notice}**")


def display_image(image: bytes, caption: str = "") -> bytes:
    display(Image(image, alt=caption))
    if caption:
        display_markdown(f"*{caption}*")
    return image


def _resolve_files(files: UserFiles) -> list[str]:
    return [str(path.resolve()) for path in find_user_files(files)]


def _get_variable(name: str) -> str:
    return os.environ.get(f"GREENCAST_{name}", "")


def _to_stem(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_")


def _fetch_datasets(root: Path, is_required: bool) -> bool:
    try:
        for name in download.SOURCES:
            download.fetch_dataset(name, root / "data" / "raw")
    except download.DataUnavailableError:
        if is_required:
            raise
        return False
    return True
