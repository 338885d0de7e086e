"""Who is answered: the holder of the token, or without one the programs of this machine."""

import hmac
import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from weighup.service.bodies import RefusalError


def is_loopback(host: str) -> bool:
    """By its spelling alone. Another name may lead anywhere tomorrow.

    >>> is_loopback("localhost"), is_loopback("::1"), is_loopback("0.0.0.0")
    (True, True, False)
    """
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refusal_of(headers: dict[bytes, bytes], token: str | None) -> RefusalError | None:
    """Why a request with these headers is not answered, if it is not."""
    if token is not None:
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), token.encode()):
            return None
        return RefusalError("Send the header 'Authorization: Bearer <token>'.", status=401)

    # A page from elsewhere can make a browser on this machine send requests. These tell on it.
    host = headers.get(b"host", b"localhost")
    if _is_local(b"//" + host) and _is_local(headers.get(b"origin", b"//localhost")):
        return None
    message = "Without WEIGHUP_TOKEN, only requests from and for localhost are answered."
    return RefusalError(message, status=403)


@lru_cache(maxsize=64)
def _is_local(address: bytes) -> bool:
    try:
        return is_loopback(urlsplit(address.decode()).hostname or "")
    except ValueError:
        return False
