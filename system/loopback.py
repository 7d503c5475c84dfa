"""Which names and addresses are this computer's own."""

import ipaddress


def is_local_host(host: str) -> bool:
    """Judge a request's Host header."""
    name = (host[1:].partition("]") if host[:1] == "[" else host.partition(":"))[0].lower()
    return name == "localhost" or is_loopback(name)


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False
