"""A program that copies one URL to its stdout, as the account that the job will have.

It reads the URL, the ids and the environment as JSON from stdin, where `ps` does not show them.
"""

import encodings.idna  # noqa: F401 (the account may not be able to read this Python's modules later)
import http.client
import ipaddress
import json
import os
import shutil
import sys
import urllib.error
import urllib.request
from typing import Any

from moorage_core import limits

# Its last word, on stderr. The executor collects orphans, and may take the exit status with them.
DONE = "done"


def _download(url: str) -> None:
    opener = urllib.request.OpenerDirector()
    # Unlike the default set these know no file: or ftp:, not even as the target of a redirect.
    for handler in (
        urllib.request.ProxyHandler(),
        urllib.request.HTTPHandler(),
        urllib.request.HTTPSHandler(),
        urllib.request.HTTPRedirectHandler(),
        urllib.request.HTTPDefaultErrorHandler(),
        urllib.request.HTTPErrorProcessor(),
        urllib.request.UnknownHandler(),
    ):
        opener.add_handler(handler)
    with opener.open(url, timeout=limits.INPUT_SILENCE_SECONDS) as response:
        shutil.copyfileobj(response, sys.stdout.buffer, limits.MIB)
        if response.length:
            sys.exit(f"the server hung up with {response.length:,} bytes to go")


def _refuse_private_addresses(event: str, arguments: tuple[Any, ...]) -> None:
    """At each connection, so that neither a redirect nor a name's second answer gets around it."""
    if event == "socket.connect":
        address = ipaddress.ip_address(arguments[1][0])
        if not (getattr(address, "ipv4_mapped", None) or address).is_global:
            raise OSError(f"{address} is a private address, and its queue is not allowed private-urls")


def main() -> None:
    order = json.load(sys.stdin)
    if ids := order["ids"]:
        os.setgroups(ids["groups"])
        os.setresgid(*[ids["gid"]] * 3)
        os.setresuid(*[ids["uid"]] * 3)
    if order["public_only"]:
        sys.addaudithook(_refuse_private_addresses)
    os.environ.update(order["environment"])
    try:
        _download(order["url"])
    except urllib.error.HTTPError as error:
        sys.exit(f"the server answered {error.code} {error.reason}")
    except urllib.error.URLError as error:
        sys.exit(str(error.reason))
    except (OSError, ValueError, http.client.HTTPException) as error:
        sys.exit(str(error) or type(error).__name__)
    sys.stdout.flush()
    print(DONE, file=sys.stderr)


if __name__ == "__main__":
    main()
