"""A run's results page: the claims table, then the gallery."""

import json
from itertools import groupby
from pathlib import Path

import pandas as pd

from greencast.evaluation.verdicts import CLAIM_COLUMNS
from greencast.workspace.run import Run
from greencast.workspace.table_export import to_markdown, write_table

RULES = """\
A gain is 1 − the ratio of two errors, each a geometric mean over folds. The tables give it as the change in the error,
so −5% is a gain of 5%, with Student's 95% confidence interval (CI) over folds, sites or seeds.

| verdict | when the gain's interval |
|---|---|
| holds | is above 0; "below the published gain" if it is also below that |
| reversed | is below 0 |
| no material gain | is below 10% (on a test function, within 0.5 of 0) |
| smaller than published | is below the published gain |
| inconclusive | is none of these |

Only a paper's own data can refute a claim or test a published score. On any other, a claim that fails "does not carry
over". The IPSO-LSTM paper's greenhouse is not public."""


def write_page(run: Run) -> Path:
    """Write README.md and `tables/claims` in `run.directory`, and return the README's path."""
    source = run.source if run.user_dataset else f"{run.source} data"
    parts = ["# Results", f"Written by `make reproduce` from {source}, in the {run.profile_name} profile."]
    parts += [f"**{run.notice}**"] if run.notice else []
    parts += ["## Claims", RULES]
    rows = [row for path in sorted(run.directory.glob("claims/*.json")) for row in json.loads(path.read_text())]
    claims = pd.DataFrame(rows, columns=CLAIM_COLUMNS).sort_values("paper", kind="stable")
    write_table(claims, run.prepare_path("tables", "claims"))
    for paper, table in claims.groupby("paper"):
        verdicts = table["verdict"].str.replace(r",.*| \(.*", "", regex=True)
        counts = "; ".join(f"{verdict}: {count}" for verdict, count in verdicts.value_counts().items())
        parts += [f"### The {paper} paper", f"{len(table)} claims ({counts})."]
        parts.append(to_markdown(table.drop(columns="paper").assign(verdict="**" + table["verdict"] + "**")))
    formats = "In the run directory, each figure is also a PDF, and each table a LaTeX file."
    parts += ["## Gallery", f"{formats} `predictions/` there holds every study's forecasts as CSV."]
    titles = {path.name[:2]: path.stem for path in run.directory.glob("notebooks/*.ipynb")}
    images = sorted(path for path in run.directory.glob("figures/*") if path.suffix != ".pdf")
    for number, figures in groupby(images, key=lambda path: path.name[:2]):
        parts.append(f"### {titles.get(number, number).replace('_', ' ')}")
        for figure in figures:
            caption = (run.directory / "captions" / f"{figure.stem}.txt").read_text(encoding="utf-8")
            parts += [caption, f"![{figure.stem}](figures/{figure.name})"]
    links = [f"- [{path.name}](tables/{path.name})" for path in sorted(run.directory.glob("tables/*.csv"))]
    page = run.prepare_path("README.md")
    page.write_text("\n\n".join([*parts, "## Tables", "\n".join(links)]) + "\n", encoding="utf-8")
    return page
