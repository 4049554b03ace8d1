"""What a failed HTTP exchange proves."""

import re
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from time import time

import httpx2

from constal.lib import outbound
from constal.sdk.adapter import Refused, Unknown

_MAX_RETRY_AFTER = 3600


def of_error(error: BaseException) -> Refused | Unknown:
    match error:
        case outbound.PrivateAddress():
            return Refused("The service has a private address, which its settings do not allow.")
        case httpx2.ConnectError() | httpx2.ConnectTimeout():
            return Refused("The service could not be reached.", retryable=True)
        case httpx2.TimeoutException() | TimeoutError():
            return Unknown("The service did not answer in time.")
        case outbound.TooLarge():
            return Unknown("The service's answer was too large.")
    return Unknown("The service's answer was cut off or damaged.")


def busy(response: httpx2.Response) -> Refused:
    return Refused("The service is busy.", retryable=True, retry_after=_retry_after(response))


def _retry_after(response: httpx2.Response) -> float | None:
    value = response.headers.get("Retry-After", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return min(float(value), _MAX_RETRY_AFTER)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(value):
            return min(max(mktime_tz(date) - time(), 0), _MAX_RETRY_AFTER)
    return None
