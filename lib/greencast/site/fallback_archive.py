"""Keeps delivery independent of storage: a run whose archive is unusable continues in a temporary one.

The temporary archive starts from the recent rows of an undamaged one, and is merged back once the real one works again.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from greencast.files import lock_directory
from greencast.site import archive

FILE_NAME = "archive.sqlite"
LOCK_TIMEOUT_SECONDS = 300
SHARED_MEMORY = Path("/dev/shm")  # Has space when the disk that also holds the temporary directory is full.
RECENT_ROW_COUNT = 20_000  # Of each of COPIED_TABLES, at the start of a temporary archive.
COPIED_TABLES = ["alerts", "houses", "periods", "period_alerts", "messages", "events"]

type Job[Result] = Callable[[sqlite3.Connection, str | None], Result]


def run_with_archive[Result](state_directory: Path, job: Job[Result]) -> Result:
    """Return `job(database, problem)` for the first archive in which it succeeds: the site's, a temporary one, memory.

    `problem` is a sentence on why the site's archive is not in use, or None.
    """
    path = state_directory / FILE_NAME
    fallbacks = _list_fallback_paths(path)
    try:
        with _lock_archive(path) as database:
            for fallback in (merged := list(filter(_is_own_file, reversed(fallbacks)))):
                _merge_fallback(database, fallback)
            result = job(database, None)
            for fallback in merged:  # Only now, since a damaged row may show only in the job.
                fallback.unlink()
            return result
    except Exception as error:  # A damaged row can raise anything. An error of the job's own recurs below.
        is_damaged = not isinstance(error, OSError | sqlite3.OperationalError | archive.NewerArchiveError)
        problem = _describe_problem(error, is_damaged)
    for fallback in fallbacks:
        with suppress(Exception):
            fallback.parent.mkdir(0o700, exist_ok=True)
            if _is_own_directory(fallback.parent):
                with _lock_archive(fallback) as database:
                    if not is_damaged:
                        _copy_recent_rows(path, database)
                    return job(database, problem)
    with archive.open_archive(":memory:") as database:
        if not is_damaged:
            _copy_recent_rows(path, database)
        return job(database, f"{problem} Messages may repeat.")


@contextmanager
def _lock_archive(path: Path) -> Iterator[sqlite3.Connection]:
    with lock_directory(path.parent, LOCK_TIMEOUT_SECONDS):
        with suppress(PermissionError):  # Only the owner can change the mode.
            path.parent.chmod(0o700)
        with archive.open_archive(path) as database:
            yield database


def _describe_problem(error: Exception, is_damaged: bool) -> str:
    reason = "another run holds it" if isinstance(error, TimeoutError) else getattr(error, "strerror", None) or error
    advice = " Restore it, or move it away to start anew." * is_damaged
    return f"The record .greencast/{FILE_NAME} cannot be used ({reason}).{advice}"


def _list_fallback_paths(path: Path) -> list[Path]:
    """Return the candidates for a temporary archive, the most recently written first."""
    # The result of `tempfile.gettempdir` depends on free space, so the next run might look elsewhere.
    roots = [Path(os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"), SHARED_MEMORY]
    digest = hashlib.sha256(os.fsencode(path.absolute())).hexdigest()[:16]
    paths = [root / f"greencast-{digest}" / FILE_NAME for root in roots]
    return sorted(paths, key=lambda path: -path.stat().st_mtime if _is_own_file(path) else 0)


def _is_own_file(path: Path) -> bool:
    return path.is_file() and _is_own_directory(path.parent)


def _is_own_directory(path: Path) -> bool:
    """Another user can create the same name in a shared directory."""
    return not hasattr(os, "geteuid") or path.lstat().st_uid == os.geteuid()


def _copy_recent_rows(path: Path, database: sqlite3.Connection) -> None:
    """Fill an unused `database` with what can be read of the archive at `path`, so that no message repeats."""
    if database.execute("SELECT 1 FROM houses UNION ALL SELECT 1 FROM messages").fetchone():
        return
    uri = f"{path.absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, timeout=1, uri=True)) as source, database:
        if source.execute("PRAGMA user_version").fetchone()[0] == archive.FORMAT:
            _copy_tables(source, database, COPIED_TABLES, RECENT_ROW_COUNT)


def _merge_fallback(database: sqlite3.Connection, path: Path) -> None:
    """Copy the temporary archive at `path` into `database`, unless it is unreadable or unused."""
    with closing(sqlite3.connect(":memory:")) as source, database:
        message_ids = None
        with suppress(sqlite3.DatabaseError), archive.open_archive(path) as fallback:
            fallback.backup(source)
            if source.execute("SELECT 1 FROM houses UNION ALL SELECT 1 FROM messages").fetchone():
                message_ids = [row[0] for row in source.execute("SELECT id FROM messages")]
        if message_ids is not None:
            database.execute("DELETE FROM alerts")
            query = "DELETE FROM events WHERE message IN (SELECT value FROM json_each(?))"
            database.execute(query, [json.dumps(message_ids)])
            _copy_tables(source, database, ["forecasts", *COPIED_TABLES])


def _copy_tables(
    source: sqlite3.Connection, target: sqlite3.Connection, tables: list[str], row_count: int = -1
) -> None:
    for table in tables:
        recent = f"SELECT rowid FROM {table} ORDER BY rowid DESC LIMIT ?"
        rows = source.execute(f"SELECT * FROM {table} WHERE rowid IN ({recent}) ORDER BY rowid", [row_count])
        conflict = "IGNORE" if table == "forecasts" else "REPLACE"
        target.executemany(f"INSERT OR {conflict} INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows)
