"""Finds free TCP ports for a job."""

import random
import socket
from collections.abc import Container
from itertools import chain, islice

# Below the rendezvous ports and the ephemeral ones, which any outgoing connection may take meanwhile.
PORTS = range(10_000, 20_000)


def free_ports(count: int, promised: Container[int]) -> list[int]:
    """Fewer if there are no more. A job that was promised one may not have bound it yet."""
    # A random start keeps two executors on one host apart.
    start = random.randrange(len(PORTS))
    candidates = chain(PORTS[start:], PORTS[:start])
    return list(islice((port for port in candidates if port not in promised and _is_free(port)), count))


def _is_free(port: int) -> bool:
    both = socket.has_dualstack_ipv6()
    try:
        with socket.socket(socket.AF_INET6 if both else socket.AF_INET) as probe:
            if both:
                probe.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            probe.bind(("", port))
    except OSError:
        return False
    return True
