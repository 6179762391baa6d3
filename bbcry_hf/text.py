"""Times in words, and users' text made safe to print."""


def clock(seconds: float) -> str:
    """A position in a recording, as h:mm:ss."""
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def elapsed(seconds: float) -> str:
    """A position in a recording, as "1 h 2 min 3 s in"."""
    minutes, second = divmod(int(seconds), 60)
    return f"{span(60 * minutes)} {second} s in" if minutes >= 60 else f"{span(int(seconds))} in"


def span(seconds: float) -> str:
    """A length of time in round words."""
    minutes, second = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {second} s" if minutes else f"{second} s"


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it stays text in a terminal or on one line."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
