"""Classification of what the reader makes of a rendered export, by the values and times that it returns."""

import io
import json
import re
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from enum import StrEnum
from typing import NamedTuple

import pandas as pd

import greencast
from benchmarks.reader.rendering import Column, RenderedExport, find_header
from greencast import cli
from greencast.errors import InputError, Parameter

TOLERANCES = {  # In the standard unit.
    "temperature": 0.06,
    "humidity": 0.06,
    "outside_temperature": 0.06,
    "outside_humidity": 0.06,
    "radiation": 5.0,
    "wind_speed": 0.06,
    "heating_setpoint": 0.06,
    "ventilation_setpoint": 0.06,
    "co2": 1.0,
}
TIME_TOLERANCE = pd.Timedelta("1s")
COVERAGE_TOLERANCE = pd.Timedelta("150s")  # The reader puts a log of changes on a five-minute grid.
MIN_MATCHING_FRACTION = 0.99
MIN_COVERAGE = 0.85  # Cleaning may remove some valid readings.
OWNER_OPTIONS = (
    "unit",
    "date_order",
    "encoding",
)  # A message lists their alternatives, and the owner knows which holds.


class Outcome(StrEnum):
    RIGHT = "right"
    RIGHTLY_QUESTIONED = "rightly questioned"
    NEEDLESSLY_QUESTIONED = "needlessly questioned"
    REFUSED = "refused"
    SILENT_MISREAD = "silent misread"


ACCEPTED_OUTCOMES = (Outcome.RIGHT, Outcome.RIGHTLY_QUESTIONED)


class Score(NamedTuple):
    outcome: Outcome
    detail: str = ""


def score_export(export: RenderedExport) -> Score:
    """Score `export` as one house and, if it has several and that succeeds, with `greencast forecast --all`."""
    known_answers = _list_known_answers(export)
    try:
        score = _score_dialogue(export, known_answers)
        if export.layout.houses and score.outcome in ACCEPTED_OUTCOMES:
            return _score_houses(export) or score
    except Exception as error:  # A crash is a result to report, and must not end the run.
        return Score(Outcome.REFUSED, f"crashed with {error!r}")
    return score


def _score_dialogue(export: RenderedExport, known_answers: dict[str, str | None]) -> Score:
    """Read `export`, answering each of the reader's questions once."""
    options: dict[str, str] = {}
    questions: dict[str, str] = {}
    while True:
        try:
            score = _score_reading(export, options)
            break
        except InputError as error:
            answers = _choose_answers(error, known_answers)
            if not error.parameter or error.parameter not in answers or error.parameter in questions:
                return Score(Outcome.REFUSED, " Then: ".join([*questions.values(), error.message]))
            questions[error.parameter] = error.message
            options |= answers
    if not options:
        return score
    if score.outcome not in ACCEPTED_OUTCOMES:
        return Score(
            Outcome.REFUSED, f"with {options}, {score.detail}; the question was: {next(iter(questions.values()))}"
        )
    allowed = {*export.layout.questions, *(["sensor", "temperature", "humidity"] if export.layout.houses else [])}
    if _has_replicates(export):
        allowed |= {"sensor", "temperature", "humidity"}
    for option, message in questions.items():
        if option not in allowed:
            return Score(Outcome.NEEDLESSLY_QUESTIONED, message)
    return Score(Outcome.RIGHTLY_QUESTIONED, f"with {options}")


def _has_replicates(export: RenderedExport) -> bool:
    return any(f"<{quantity}#" in row for row in export.layout.rows for quantity in ("temperature", "humidity"))


def _list_known_answers(export: RenderedExport) -> dict[str, str | None]:
    """Return the option values that the file's owner knows."""
    layout = export.layout
    date_fields = re.findall(r"%-?([Yymd])", layout.rows[0])
    return {
        "unit": next((column.unit for column in export.columns if column.unit in ("F", "K")), "C"),
        "encoding": layout.encoding,
        "date_order": {"d": "dmy", "m": "mdy", "y": "ymd"}[date_fields[0].lower()] if date_fields else None,
        "temperature": find_header(layout, "temperature") or find_header(layout, "outside_temperature"),
        "humidity": find_header(layout, "humidity"),
        "sensor": next(iter(layout.houses), None),
        **layout.answers,
    }


def _choose_answers(error: InputError, known_answers: dict[str, str | None]) -> dict[str, str]:
    """Return values for the message's first option, and for `humidity` if it is named with `temperature`.

    A value is the one that the message suggests or, if it suggests none, the one in `known_answers`.
    """
    names = {error.parameter, "humidity"} if error.parameter == "temperature" else {error.parameter}
    answers: dict[str, str] = {}
    for part in error.parts:
        if isinstance(part, Parameter) and part.name in names - answers.keys():
            is_suggested = part.name not in OWNER_OPTIONS and part.value not in (None, "COLUMN", "NAME", "DATE,TIME")
            if answer := part.value if is_suggested else known_answers.get(part.name):
                answers[part.name] = str(answer)
    return answers


def _score_reading(export: RenderedExport, options: dict[str, str]) -> Score:
    quantities = {column.quantity for column in export.columns}
    if "temperature" not in quantities:
        table = greencast.read_weather(export.path, **options)
        errors = _list_misread_roles(table, export.columns, "outside_temperature")
        return Score(Outcome.SILENT_MISREAD, "; ".join(errors)) if errors else _score_matching_table(table, quantities)
    inspection = greencast.inspect(export.path, **options)
    table = inspection.table
    house = next(
        (
            column.house
            for column in export.columns
            if column.quantity == "temperature" and _is_match(table["temperature"], column, "temperature")
        ),
        1,
    )
    columns = [
        column
        for column in export.columns
        if column.house == house or column.quantity not in ("temperature", "humidity")
    ]
    summary = inspection.summary()
    if errors := _list_misread_roles(table, columns, "temperature"):
        used = {role: header for role, header in summary["columns"].items() if role in " ".join(errors).split()}
        return Score(Outcome.SILENT_MISREAD, f"{'; '.join(errors)} (from {used})")
    other_houses = [name for number, name in enumerate(export.layout.houses, 1) if number != house]
    if other_houses and not options and not any(name in str(inspection) for name in other_houses):
        return Score(Outcome.SILENT_MISREAD, f"house {house} was read, and no other house is named")
    if "humidity" not in table and any(column.quantity == "humidity" for column in columns):
        header = export.layout.answers.get("humidity") or find_header(export.layout, "humidity") or "humidity"
        if not (notes := [note for note in summary["notes"] if "humidity" in note.lower() or header in note]):
            return Score(Outcome.SILENT_MISREAD, "humidity was dropped without a note")
        is_ambiguous = "humidity" in export.layout.questions or _has_replicates(export)
        return Score(Outcome.RIGHTLY_QUESTIONED if is_ambiguous else Outcome.NEEDLESSLY_QUESTIONED, notes[0])
    return _score_matching_table(table, quantities)


def _score_matching_table(table: pd.DataFrame, quantities: set[str]) -> Score:
    """An unread covariate is reported, but is not a misread."""
    unread = [role for role in TOLERANCES if role in quantities and role not in table]
    return Score(Outcome.RIGHT, f"unread: {', '.join(unread)}" if unread else "")


def _list_misread_roles(table: pd.DataFrame, columns: list[Column], required_role: str) -> list[str]:
    errors = [] if required_role in table else [f"{required_role} is missing"]
    for role in table.columns.intersection(list(TOLERANCES)):
        series = table[role].dropna()
        matches = [column for column in columns if _is_match(series, column, role)]
        if not (correct := [column for column in matches if column.quantity == role]):
            actual = (
                matches[0].quantity
                if matches
                else f"other values or times (mean {series.mean():.1f}, from {series.index[0]})"
            )
            errors.append(f"{role} holds {actual}")
        elif role in (required_role, "humidity") and (coverage := _compute_coverage(series, correct[0])) < MIN_COVERAGE:
            errors.append(f"{role} covers {coverage:.0%} of the times")
    return errors


def _is_match(series: pd.Series, column: Column, role: str) -> bool:
    """Return whether the values of `series` equal those of `column` at the same times on the file's clock.

    Between the column's times, its previous value is expected: the reader forward-fills a log of changes.
    """
    series = series.dropna().tz_localize(None)
    expected = column.values.reindex(series.index.as_unit("ns") + TIME_TOLERANCE, method="ffill", tolerance="2h")
    is_close = abs(series.to_numpy() - expected.to_numpy()) <= TOLERANCES[role]
    return bool(len(series) and is_close.mean() >= MIN_MATCHING_FRACTION)


def _compute_coverage(series: pd.Series, column: Column) -> float:
    """Return the fraction of the times of `column` near which `series` has a value."""
    times = series.index.tz_localize(None).as_unit("ns")
    return float((times.get_indexer(column.values.index, method="nearest", tolerance=COVERAGE_TOLERANCE) >= 0).mean())


def _score_houses(export: RenderedExport) -> Score | None:
    """Return a failure unless `forecast --all` reports every house once, with its own latest readings."""
    stdout = io.StringIO()
    stderr = io.StringIO()
    with tempfile.TemporaryDirectory() as output_directory, redirect_stdout(stdout), redirect_stderr(stderr):
        status = cli.main(["forecast", str(export.path), "--all", "--json", "--out", output_directory])
    if status:
        return Score(Outcome.REFUSED, f"--all exited with {status}: {stderr.getvalue() or stdout.getvalue()}")
    outlooks = json.loads(stdout.getvalue())
    unmatched = list(outlooks)
    for number, name in enumerate(export.layout.houses, 1):
        columns = [
            column
            for column in export.columns
            if column.house == number and column.quantity in ("temperature", "humidity")
        ]
        matches = [outlook for outlook in unmatched if all(_is_latest(outlook["now"], column) for column in columns)]
        if not matches:
            latest_readings = [
                (outlook["house"], outlook["now"]["temperature"], outlook["now"]["humidity"]) for outlook in outlooks
            ]
            return Score(Outcome.SILENT_MISREAD, f"--all lacks the readings of {name!r}; it has {latest_readings[:6]}")
        unmatched.remove(matches[0])
    if unmatched:
        return Score(Outcome.SILENT_MISREAD, f"--all has extra houses: {[outlook['house'] for outlook in unmatched]}")
    return None


def _is_latest(now: dict, column: Column) -> bool:
    """Return whether `now`, an outlook's rounded latest reading, is among the last three of `column`."""
    tolerance = 0.51 if column.quantity == "humidity" else 0.06
    value = now[column.quantity]
    return value is not None and bool(((column.values.tail(3) - value).abs() <= tolerance).any())
