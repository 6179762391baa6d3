"""A titled table of text, and how figures are written in one."""

from dataclasses import dataclass

from ..runtime.evidence import Figure

NOTHING = "-"


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "\n".join("| " + " | ".join(map(markdown_text, line)) + " |" for line in lines)
        return f"**{markdown_text(self.title)}**\n\n{body}\n\n{markdown_text(self.note)}".strip()


def markdown_text(text: str) -> str:
    """Users' text with nothing in it that Markdown or HTML would act on."""
    return "".join(f"&#{ord(char)};" if char in "<>&|[]`*\\$" else char for char in " ".join(text.split()))


def interval(low: str, high: str) -> str:
    """Resampling 4 hits of 4 always gives 100%. That shows too few clips, and not certainty, so it isn't printed."""
    return "" if low == high else f" ({low} to {high})"


def decimal(figure: Figure | None) -> str:
    return f"{figure.value:.3f}" + interval(f"{figure.low:.3f}", f"{figure.high:.3f}") if figure else NOTHING


def percent(figure: Figure | None, of: int | None = None) -> str:
    """With `of`, also the count behind the share."""
    if not figure:
        return NOTHING
    count = f", {round(figure.value * of)} of {of}" if of else ""
    return f"{figure.value:.1%}" + interval(f"{100 * figure.low:.1f}", f"{100 * figure.high:.1f}") + count


def counted(figure: Figure | None) -> str:
    return percent(figure, figure.clips if figure else None)
