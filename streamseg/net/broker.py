"""An MQTT broker's URL, as users type it."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, unquote_to_bytes

from streamseg.base.errors import StreamsegError

USERNAME_VARIABLE, PASSWORD_VARIABLE = "STREAMSEG_MQTT_USERNAME", "STREAMSEG_MQTT_PASSWORD"
_LONGEST_PREFIX = 200  # characters
_LONGEST_LOGIN = 65535  # bytes: MQTT's limit

# A password may hold any character, so the login is everything up to the last @.
_URL = re.compile(
    r"(mqtts?)://(?:(.*)@)?(\[[0-9a-f:.]+\]|(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)"
    r"(?::([0-9]{1,5}))?(?:/([^?]*))?",
    re.I | re.S | re.A,
)


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    is_tls: bool
    prefix: str
    username: str = field(repr=False)
    password: bytes = field(repr=False)

    @classmethod
    def at(cls, url: str) -> "Broker":
        """No error repeats the URL, since in a mistyped one the password may be anywhere."""
        match = _URL.fullmatch(url.strip())
        if not match or not 0 < int(match[4] or 1) <= 65535:
            raise StreamsegError(
                "--mqtt takes a URL: mqtt or mqtts, a host, then any port and path"
            )
        scheme, login, host, port, path = match.groups("")
        prefix = unquote(path).strip("/") or "streamseg"
        if (
            len(prefix) > _LONGEST_PREFIX
            or re.search(r"^\$|[+#]", prefix)
            or not prefix.isprintable()
        ):
            raise StreamsegError(
                f"the topic prefix of --mqtt is up to {_LONGEST_PREFIX} printable characters, "
                "without + or # or a leading $"
            )
        name, _, secret = login.partition(":")
        username = unquote(name) or os.environ.get(USERNAME_VARIABLE, "")
        password = unquote_to_bytes(secret) or os.fsencode(os.environ.get(PASSWORD_VARIABLE, ""))
        if password and not username:
            raise StreamsegError(f"an MQTT password needs a user name; set {USERNAME_VARIABLE}")
        if (
            not username.isprintable()
            or max(len(username.encode()), len(password)) > _LONGEST_LOGIN
        ):
            raise StreamsegError("the MQTT login is too long, or its user name is not text")
        is_tls = scheme.lower() == "mqtts"
        number = int(port) if port else 8883 if is_tls else 1883
        return cls(host.strip("[]"), number, is_tls, prefix, username, password)

    def __str__(self) -> str:
        return f"the MQTT broker at {self.host} port {self.port}"


def topic_level(name: str) -> str:
    """A user's name as one level of a topic. Percent-decoding gives it back."""
    return "".join(
        quote(each, safe="") if each in "/+#%" or not each.isprintable() else each for each in name
    )
