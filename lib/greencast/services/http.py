"""HTTP requests with a timeout, a size limit and retries, whose errors never contain a URL, a key or a token."""

import json
import logging
import re
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlsplit

import pandas as pd

from greencast.errors import InputError

if TYPE_CHECKING:
    from requests import PreparedRequest, Response

TIMEOUT_SECONDS = 15.0  # Of one attempt.
MAX_ATTEMPTS = 3
BACKOFF_SECONDS = 0.3
MAX_WAIT_SECONDS = 30.0  # Between attempts, in total.
MAX_RETRY_AFTER_SECONDS = 86_400.0
MAX_RESPONSE_BYTES = 50_000_000
MAX_REASON_LENGTH = 200
PERMANENT_STATUSES = {400, 413, 422, 431}
_TRANSIENT_STATUSES = {408, 502, 503, 504}
_THREAD_NAME = "greencast request"
_STATUS_MESSAGES = {
    401: "refused the token or key",
    403: "refused access",
    404: "does not know that address",
    429: "is limiting requests",
}

# urllib3 logs every URL, including any secret in it.
for _logger in ["urllib3.connectionpool", "urllib3.connection"]:
    logging.getLogger(_logger).addFilter(lambda record: record.threadName != _THREAD_NAME)


class ServiceError(InputError):
    """A request failed, or its response is invalid.

    Attributes:
        status: The HTTP status, if the response had one other than 2xx.
        retry_after: The delay that the service requires before the next request, if it stated one.
        is_permanent: Whether the service rejected the request's content, so that repeating it is useless.
    """

    def __init__(self, message: str, status: int | None = None, retry_after: pd.Timedelta | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.is_permanent = status in PERMANENT_STATUSES


class ServiceConnectionError(ServiceError):
    """The connection could not be opened, or closed before the response was complete."""


class ServiceTimeoutError(ServiceError):
    """The response was not complete within TIMEOUT_SECONDS."""


def validate_url(url: str, name: str) -> str:
    """Return `url` if it is an HTTP or HTTPS URL with a host. The error refers to it only by `name`."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise InputError(f"{name} should be an address that starts with http:// or https://.")


def send_request(
    service: str,
    method: str,
    url: str,
    token: str | None = None,
    *,
    secrets: Iterable[str] = (),
    rate_limit_seconds: float | None = None,
    **options: Any,
) -> bytes:
    """Return the body of a 2xx response. No redirect is followed. Transient failures are retried, for any `method`.

    Args:
        service: The server's name in errors.
        secrets: Strings to redact from the service's stated reason, besides `token` and the credentials in `url`.
        rate_limit_seconds: The delay before one retry after a 429 without Retry-After. None disables that retry.
        options: Passed to `requests.request`.
    """
    secrets = [*secrets, token or "", *re.split("[:@]", urlsplit(url).netloc)]
    errors: list[ServiceError] = []
    total_delay = 0.0
    while True:
        try:
            return _fetch_with_timeout(service, method, url, token, secrets, options)
        except ServiceError as error:
            errors.append(error)
            delay = _compute_retry_delay(errors, rate_limit_seconds)
            if delay is None or (total_delay := total_delay + delay) > MAX_WAIT_SECONDS:
                raise
        time.sleep(delay)


def fetch_json(service: str, method: str, url: str, token: str | None = None, **options: Any) -> Any:
    """Return the parsed JSON body of `send_request`."""
    body = send_request(service, method, url, token, **options)
    try:
        return json.loads(body)
    except ValueError:
        raise ServiceError(f"{service} sent a reply that is cut off or not what was asked for.") from None


def _compute_retry_delay(errors: list[ServiceError], rate_limit_seconds: float | None) -> float | None:
    """Return the seconds to wait after the attempts that raised `errors`, or None if there is no further attempt."""
    error = errors[-1]
    if len(errors) >= MAX_ATTEMPTS or sum(isinstance(item, ServiceTimeoutError) for item in errors) > 1:
        return None
    if error.retry_after is not None:
        return error.retry_after.total_seconds()
    if error.status == 429:
        return rate_limit_seconds if len(errors) == 1 else None
    is_transient = (
        isinstance(error, ServiceConnectionError | ServiceTimeoutError) or error.status in _TRANSIENT_STATUSES
    )
    return BACKOFF_SECONDS * len(errors) if is_transient else None


def _fetch_with_timeout(
    service: str, method: str, url: str, token: str | None, secrets: list[str], options: dict[str, Any]
) -> bytes:
    """Make one attempt. A socket timeout applies to each read, so a thread enforces the timeout of the whole."""
    import requests

    body: Future[bytes] = Future()

    def add_token(request: PreparedRequest) -> PreparedRequest:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    def run_request() -> None:
        # The hook runs before requests handles a redirect, which would read its body without a size limit.
        hooks = {"response": partial(_raise_for_status, service=service, secrets=secrets)}
        auth = add_token if token else None
        try:
            with requests.request(
                method, url, auth=auth, hooks=hooks, timeout=TIMEOUT_SECONDS, stream=True, **options
            ) as response:
                body.set_result(_read_body(response, service))
        except Exception as error:
            body.set_exception(error)

    threading.Thread(target=run_request, name=_THREAD_NAME, daemon=True).start()
    # The text of these exceptions may contain the URL or the token, so none is chained or repeated.
    try:
        return body.result(TIMEOUT_SECONDS)
    except ServiceError:
        raise
    except TimeoutError, requests.Timeout:
        raise ServiceTimeoutError(f"{service} did not answer in time.") from None
    except requests.exceptions.SSLError:
        raise ServiceError(f"{service} has a certificate that is not trusted, or does not use HTTPS.") from None
    except requests.exceptions.ChunkedEncodingError, requests.exceptions.ContentDecodingError:
        raise ServiceConnectionError(f"{service} cut off its reply.") from None
    except requests.ConnectionError:
        raise ServiceConnectionError(f"{service} could not be reached.") from None
    except ValueError:
        raise ServiceError(f"{service} could not be reached: its address or token has an invalid character.") from None
    except Exception:
        raise ServiceError(f"{service} could not be reached.") from None


def _read_body(response: Response, service: str) -> bytes:
    body = bytearray()
    for chunk in response.iter_content(65_536):
        body += chunk
        if len(body) > MAX_RESPONSE_BYTES:
            raise ServiceError(f"{service} sent more than {MAX_RESPONSE_BYTES // 10**6} MB.")
    return bytes(body)


def _raise_for_status(response: Response, service: str, secrets: list[str], **_: Any) -> None:
    if 200 <= (status := response.status_code) < 300:
        return
    with response:
        if response.is_redirect:
            raise ServiceError(f"{service} redirects elsewhere, which is not followed (HTTP {status}).", status)
        authorization = str(response.request.headers.get("Authorization", "")).partition(" ")[2]
        reason = _redact_secrets(_read_reason(response), [*secrets, authorization])[:MAX_REASON_LENGTH].rstrip(".")
    message = f"{service} {_STATUS_MESSAGES.get(status, 'reported an error')} (HTTP {status})"
    retry_after = _parse_retry_after(response) if status in (429, 503) else None
    raise ServiceError(f'{message}, saying "{reason}".' if reason else f"{message}.", status, retry_after)


def _read_reason(response: Response) -> str:
    """Return the reason in an error's JSON or plain-text body; "" for HTML, or if it only repeats the status."""
    from urllib3.exceptions import HTTPError

    try:
        text = response.raw.read(4096, decode_content=True).decode(errors="replace").strip()
    except HTTPError, OSError:
        return ""
    with suppress(ValueError):
        fields = json.loads(text)
        while isinstance(fields, dict):
            values = (fields.get(key) for key in ["reason", "message", "description", "detail", "error"])
            fields = next((value for value in values if isinstance(value, str | dict)), "")
        return fields if isinstance(fields, str) else ""
    return "" if text.startswith(("<", "{", f"{response.status_code}: {response.reason}")) else text


def _redact_secrets(text: str, secrets: list[str]) -> str:
    """Return `text` on one line, with each word that contains one of `secrets` replaced; "" if no other remains."""
    variants = {part for secret in secrets for part in f"{secret} {unquote(secret)} {quote(secret, safe='')}".split()}
    # A short word, such as the path segment "api", is not matched inside a longer one.
    patterns = [rf"\b{part}\b" if len(part) <= 3 and part.isalnum() else re.escape(part) for part in variants]
    pattern = re.compile("|".join(patterns))
    words = "".join(character if character.isprintable() else " " for character in text).split()
    if all(map(pattern.search, words)):
        return ""
    return " ".join("[hidden]" if pattern.search(word) else word for word in words)


def _parse_retry_after(response: Response) -> pd.Timedelta | None:
    """Parse seconds, which Discord may send with a fraction, or an HTTP date, relative to the server's own clock."""
    value = response.headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        seconds = float(value)
    elif (retry_time := _parse_http_date(value)) is not None:
        seconds = retry_time - (_parse_http_date(response.headers.get("Date", "")) or time.time())
    else:
        return None
    return pd.Timedelta(seconds=min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS))


def _parse_http_date(value: str) -> int | None:
    try:
        return mktime_tz(fields) if (fields := parsedate_tz(value)) else None
    except ValueError, OverflowError:
        return None
