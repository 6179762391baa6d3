"""Whose certificates a monitor believes: the system's authorities, and the user's own file of certificates."""

import re
import socket
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import certifi

from ..errors import BbcryError

PEM_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)
TIMEOUT_S = 4


class Trust:
    """`own` is a PEM file with a home's own authority, or with a device's self-signed certificate."""

    def __init__(self, own: Path | None = None) -> None:
        self._own = (
            [block.decode("ascii", "replace") for block in PEM_CERTIFICATE.findall(own.read_bytes())] if own else []
        )
        if own:
            try:
                self._pinning_context()
            except (ssl.SSLError, ValueError, TypeError) as error:
                raise BbcryError(f"{own} holds no certificate in PEM form") from error

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # checks the certificate and the name
        context.load_default_certs()
        context.load_verify_locations(system_bundle(), cadata="\n".join(self._own) or None)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    @contextmanager
    def ffmpeg_options(self, server: tuple[str, int] | None) -> Iterator[dict[str, str]]:
        """PyAV 18 checks nothing unless told to, and its wheels look for authorities where only Red Hat keeps them."""
        options = {"tls_verify": "1", "ca_file": system_bundle()}
        if not self._own:
            yield options
            return
        trusted = "\n".join(self._own).encode()
        if server and (name := self._pinned_name(server)):
            options["verifyhost"] = name
        else:
            trusted += b"\n" + Path(system_bundle()).read_bytes()
        with tempfile.TemporaryDirectory() as folder:
            bundle = Path(folder, "trusted.pem")
            bundle.write_bytes(trusted)
            yield options | {"ca_file": str(bundle)}

    def objection_to(self, server: tuple[str, int]) -> str | None:
        """What is wrong with a server's certificate, which FFmpeg reports only as an input/output error."""
        if self._pinned_name(server):
            return None
        try:
            with handshake(self.context(), server):
                return None
        except OSError as error:
            return refused_certificate(error)

    def _pinning_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.load_verify_locations(cadata="\n".join(self._own))
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    def _pinned_name(self, server: tuple[str, int]) -> str | None:
        """The name in the server's certificate, if the user gave that very one. A camera's seldom has its address."""
        if not self._own:
            return None
        with suppress(OSError), handshake(self._pinning_context(), server) as connection:
            if connection.getpeercert(binary_form=True) in [ssl.PEM_cert_to_DER_cert(own) for own in self._own]:
                return first_name(connection.getpeercert())
        return None


def system_bundle() -> str:
    return ssl.get_default_verify_paths().cafile or certifi.where()


@contextmanager
def handshake(context: ssl.SSLContext, server: tuple[str, int]) -> Iterator[ssl.SSLSocket]:
    with (
        socket.create_connection(server, TIMEOUT_S) as plain,
        context.wrap_socket(plain, server_hostname=server[0]) as tls,
    ):
        yield tls


def first_name(certificate: Any) -> str | None:
    names = [name for kind, name in certificate.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
    names += [name for part in certificate.get("subject", ()) for kind, name in part if kind == "commonName"]
    return names[0].replace("*", "any") if names else None


def refused_certificate(error: BaseException | None) -> str | None:
    """The cause in words, if a certificate lies behind this error. OpenSSL's own words may hold the host's name."""
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    if error is None:
        return None
    cause = "it is for another name" if "mismatch" in error.verify_message else error.verify_message
    return f"its certificate is not trusted ({cause}); if it is your own, give it with --ca-file"
