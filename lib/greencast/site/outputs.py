"""Writes a site's pages and data files, without replacing a page of the user's."""

from pathlib import Path

import pandas as pd

from greencast.errors import InputError
from greencast.files import write_atomically
from greencast.outlook import failure, page
from greencast.outlook.builder import Outlook
from greencast.outlook.formatting import format_time
from greencast.outlook.overview import Failure
from greencast.site.configuration import SiteConfig
from greencast.site.house_pool import HousePool
from greencast.site.identity import load_known_houses


def get_page_path(site: SiteConfig) -> Path:
    """Return the path of the report or the index. The index takes its second name if the user has the first."""
    names = page.INDEX_NAMES if site.has_overview else ["report.html"]
    paths = [site.output_directory / name for name in names]
    return next((path for path in paths if not _is_foreign_page(path)), paths[-1])


def write_outputs(
    site: SiteConfig, houses: dict[str, Outlook | Failure], now: pd.Timestamp, pool: HousePool
) -> list[str]:
    """Write every house's files and the index, and return the errors. What cannot be written is marked as failed."""
    page_path = get_page_path(site)
    index_name = page_path.name if site.has_overview else None
    jobs = [(site.output_directory / slug, result, index_name, now) for slug, result in houses.items()]
    errors = pool.map_jobs(_write_house, jobs)
    if site.has_overview:
        try:
            if _is_foreign_page(page_path):
                raise InputError(f"greencast did not write {page_path.name}, and will not replace it")
            write_atomically(page_path, page.render_overview(houses, now).encode(errors="replace"))
        except (InputError, OSError) as error:
            errors.append(reason := _describe_write_error(error))
            failure.mark_failed(site.output_directory, site.title, reason, now)
    return list(dict.fromkeys(filter(None, errors)))


def mark_site_failed(site: SiteConfig, reason: str, now: pd.Timestamp) -> None:
    failure.mark_failed(site.output_directory, site.title, reason, now)
    for name, house in load_known_houses(site).items():
        failure.mark_failed(site.output_directory / house.slug, name, reason, now)


def _write_house(directory: Path, result: Outlook | Failure, index_name: str | None, now: pd.Timestamp) -> str | None:
    if isinstance(result, Failure):
        failure.mark_failed(directory, result.house, result.reason, now, create=True, index_name=index_name)
        return None
    try:
        if not (directory / "outlook.json").exists() and _is_foreign_page(directory / "report.html"):
            raise InputError(f"greencast did not write {directory.name}/report.html, and will not replace it")
        result.write(directory, index_name=index_name)
    except (InputError, OSError) as error:
        reason = _describe_write_error(error)
        temperature = result.units.format_value(result.latest["temperature"].value)
        reading = f"At {format_time(result.data_end)} it read {temperature}."
        alerts = [alert for alert in result.alerts if alert.subtype != "storage"]
        failure.mark_failed(directory, result.house, f"{reason} {reading}", now, index_name=index_name, alerts=alerts)
        return reason
    return None


def _describe_write_error(error: InputError | OSError) -> str:
    return f"The pages cannot be written ({getattr(error, 'strerror', None) or error})."


def _is_foreign_page(path: Path) -> bool:
    try:
        return path.stat().st_size > 0 and page.load_own_page(path) is None
    except OSError:
        return False
