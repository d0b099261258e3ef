"""TLS for listening and for dialling, and the rule that plain text stays on this host unless chosen."""

import hashlib
import ipaddress
import logging
import ssl
from collections.abc import Sequence
from pathlib import Path

from moorage_core.errors import InvalidInput

logger = logging.getLogger(__name__)


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return bool((getattr(address, "ipv4_mapped", None) or address).is_loopback)


def check_plaintext(host: str, is_allowed: bool, source: str, remedy: str) -> None:
    if not (is_allowed or is_loopback(host)):
        raise InvalidInput(
            f"{source}: with {host}, secrets would cross the network in plain text. {remedy}; "
            "or, on a network that you trust, set MOORAGE_ALLOW_PLAINTEXT=true."
        )


def fingerprint(certificate: bytes) -> str:
    """Of its DER form."""
    return hashlib.sha256(certificate).hexdigest()


def trusting(ca_file: str, also_public: bool = False) -> ssl.SSLContext:
    """For dialling. It trusts the authorities in the file, or without one the system's."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if also_public or not ca_file:
        context.load_default_certs()
    try:
        if ca_file:
            context.load_verify_locations(Path(ca_file).expanduser())
    except OSError as error:
        raise InvalidInput(
            f"MOORAGE_TLS_CA: cannot use {ca_file} ({error.strerror}). Name a PEM file of certificates."
        ) from None
    return context


def load_identity(context: ssl.SSLContext, certificate: str, key: str, source: str) -> None:
    try:
        # With no password given, OpenSSL would wait for one on the terminal.
        context.load_cert_chain(certificate, key or None, password="")
    except OSError as error:
        raise InvalidInput(
            f"{source}: cannot use {certificate} with the key {key or 'in it'} ({error.strerror}). "
            "Name PEM files that belong together, with a key that has no password."
        ) from None


class Identity:
    """A listener's certificate. One that is renewed in its files serves from the next connection on."""

    def __init__(self, certificate: str, key: str, protocols: Sequence[str]) -> None:
        self._files, self._protocols = (certificate, key), protocols
        self._stamp = self._present_stamp()
        self.context = self._latest = self._load()
        # OpenSSL calls this in every handshake, also in one that names no host.
        self.context.sni_callback = self._choose

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        if (stamp := self._present_stamp()) != self._stamp:
            self._stamp = stamp
            try:
                self._latest = self._load()
            except InvalidInput as error:
                logger.warning("Keeping the earlier certificate. %s", error)
        connection.context = self._latest

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.set_alpn_protocols(self._protocols)
        load_identity(context, *self._files, "MOORAGE_TLS_CERT")
        return context

    def _present_stamp(self) -> list[tuple[int, int, int]]:
        try:
            states = [Path(file).stat() for file in self._files if file]
        except OSError:
            return []
        return [(one.st_ino, one.st_mtime_ns, one.st_size) for one in states]
