"""rich's text as lines of ANSI, fitted to the terminal's present width."""

from collections.abc import Callable, Iterable

from rich.color import ColorSystem
from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.text import Text

MIN_WIDTH = 16


class Canvas:
    def __init__(self, columns: Callable[[], int], *, colour: bool) -> None:
        self.columns = columns
        self.colour = colour
        self._console = Console(force_terminal=True, color_system="standard", tab_size=4)

    def inset(self, margin: int) -> "Canvas":
        return Canvas(lambda: self.columns() - margin, colour=self.colour) if margin else self

    def room(self, margin: int = 0) -> int:
        # The last column stays empty: terminals differ on when they wrap there.
        return max(self.columns() - 1 - margin, MIN_WIDTH)

    def line(self, text: Text) -> str:
        """As it is. The terminal wraps it, so that it can be copied whole."""
        whole = Text.assemble(text)  # rich applies a text's own style only as a span
        return self._ansi(whole.render(self._console))

    def clipped(self, text: Text) -> str:
        text.expand_tabs(4)
        text.truncate(self.room(), overflow="ellipsis")
        return self.line(text)

    def wrapped(self, text: Text, first: Text, rest: Text | None = None) -> list[str]:
        """Wrapped at words, behind `first` and then `rest`, which defaults to as many spaces."""
        lead = self.line(first)
        hang = " " * first.cell_len if rest is None else self.line(rest)
        lines: list[str] = []
        for part in text.wrap(self._console, self.room(first.cell_len)):
            part.rstrip()
            lines.append((hang if lines else lead) + self.line(part))
        return lines

    def block(self, renderable: RenderableType) -> list[str]:
        options = self._console.options.update_width(self.room())
        lines = self._console.render_lines(renderable, options, pad=False)
        return [self._ansi(line).rstrip() for line in lines]

    def _ansi(self, segments: Iterable[Segment]) -> str:
        if not self.colour:
            segments = Segment.remove_color(segments)
        return "".join(
            style.render(text, color_system=ColorSystem.STANDARD) if style else text
            for text, style, _ in segments
        )
