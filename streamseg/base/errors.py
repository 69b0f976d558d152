"""The error that users are meant to read, and the means to keep it short and free of secrets."""

import contextlib
import difflib
import re
from collections.abc import Iterable, Iterator

# Passwords may hold any character, so everything up to the last @ goes. Some cameras take
# theirs in the path or the query instead, so those go too.
_URL = re.compile(
    r"""(?: \b([a-z][a-z0-9+.-]{0,15}://|(?:rtsp|http)s?:/) (?:.*@)?
          | (?<![^\s/='"]) [^\s/='":]* :(?=\S)[^\n]*@  # a login that was typed without a scheme
        ) ([^\s/?#'"]*) [^\s'"]*""",
    re.I | re.S | re.X,
)
_PASSWORD_FIELD = re.compile(r"([?&_/](?:password|passwd|pass|pwd)=)[^\s'\"]+", re.I)


class StreamsegError(Exception):
    """Bad input, a bad setting or a failed node. The message is one line that names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(redact(message).splitlines()))


def redact(text: str) -> str:
    """Cut each network URL in `text` down to its scheme, host and port."""
    text = _URL.sub(lambda url: url[0] if url[1] == "ipc://" else (url[1] or "***@") + url[2], text)
    return _PASSWORD_FIELD.sub(r"\1***", text)


def unknown(kind: str, name: str, known: Iterable[str], where: str = "") -> StreamsegError:
    """An error for a name that does not exist, with the nearest one that does."""
    known = sorted(known)
    nearest = difflib.get_close_matches(name, known, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from: {', '.join(known)}"
    return StreamsegError(f"unknown {kind} {name!r}{where}; {hint if known else 'there are none'}")


@contextlib.contextmanager
def failing_to(action: str) -> Iterator[None]:
    """Turns an OSError into "cannot ACTION: its reason"."""
    try:
        yield
    except OSError as error:
        raise StreamsegError(f"cannot {action}: {error.strerror}") from None


def cause_of(error: BaseException) -> str:
    """One line for any exception."""
    if isinstance(error, StreamsegError):
        return str(error)
    return str(StreamsegError(f"{type(error).__name__}: {error}"))
