"""Reads the Host header. Unchecked, it lets a web page point its own name at this server, and read the answers."""

import ipaddress
import re


def name_in(host: str) -> str:
    return re.sub(r":\d*$", "", host).strip("[]").lower()


def names_loopback(host: str) -> bool:
    return is_loopback(name_in(host))


def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
