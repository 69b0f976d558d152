"""Users' text where control characters would do harm."""


def printable(text: str) -> str:
    """With each character that cannot be shown written as Python would escape it."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
