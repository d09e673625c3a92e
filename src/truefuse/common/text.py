"""Users' text on its way to a terminal."""


def printable(text: str) -> str:
    """With control characters spelt out, so that no escape sequence acts."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
