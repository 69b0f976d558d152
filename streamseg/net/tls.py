"""Whom to trust over TLS, and why a peer was refused."""

import socket
import ssl
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from streamseg.base.errors import StreamsegError

_PORTS = {"rtsps": 322, "https": 443, "rtmps": 443}
_SECONDS = 3.0
_WRONG_NAME = (62, 64)  # OpenSSL's X509_V_ERR_HOSTNAME_MISMATCH and IP_ADDRESS_MISMATCH


class Trust(NamedTuple):
    ca_file: str = ""  # in place of the system's store
    name: str = ""  # that the certificate must bear, in place of the URL's host

    def ffmpeg_options(self) -> dict[str, str]:
        """The wheel's GnuTLS looks for the system's store where few systems have it."""
        store = self.ca_file or ssl.get_default_verify_paths().cafile
        options = {"tls_verify": "1", "ca_file": store, "verifyhost": self.name}
        return {key: value for key, value in options.items() if value}

    def context(self) -> ssl.SSLContext:
        context = _Context(ssl.PROTOCOL_TLS_CLIENT)
        context.name = self.name
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a camera's own is enough
        if not self.ca_file:
            context.load_default_certs()
            return context
        try:
            context.load_verify_locations(self.ca_file)
        except OSError as error:
            reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else None
            raise StreamsegError(f"cannot use {self.ca_file}: {reason or error.strerror}") from None
        return context


class _Context(ssl.SSLContext):
    name = ""

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        options["server_hostname"] = self.name or options["server_hostname"]
        return super().wrap_socket(*arguments, **options)


def explain(error: ssl.SSLError, remedy: str = "") -> str:
    """The remedy is a camera's, unless one is given."""
    if not isinstance(error, ssl.SSLCertVerificationError):
        return f"the TLS handshake failed ({error.reason})"
    remedy = remedy or (
        "source.tls_name can give the name that it bears"
        if error.verify_code in _WRONG_NAME
        else "source.ca_file can name a camera's own"
    )
    return f"its certificate is not trusted ({error.verify_message.rstrip('.')}); {remedy}"


def diagnose(url: str, trust: Trust) -> str | None:
    """FFmpeg says only "Input/output error", so shake hands again, and send nothing."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in _PORTS:
            return None
        address = parts.hostname, parts.port or _PORTS[parts.scheme]
        with socket.create_connection(address, _SECONDS) as plain:
            trust.context().wrap_socket(plain, server_hostname=parts.hostname).close()
    except ssl.SSLError as error:
        return explain(error)
    except (OSError, ValueError):
        return None
    return "it hung up, or redirects to a host whose certificate is not trusted"
