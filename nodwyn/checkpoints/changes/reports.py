"""What clients are told of changes. The daemon declares these without loading the rest."""

from msgspec import Struct

from nodwyn.log.events import FileChange


class Listing(Struct):
    files: list[FileChange] = []
    more: int = 0  # files beyond those

    def text(self) -> str:
        """A unified diff, with a line for each change that it cannot show."""
        parts = [file.diff + _remark(file) for file in self.files]
        return "".join(parts) + (f"[and {self.more:,} more files]\n" if self.more else "")


def _remark(file: FileChange) -> str:
    if file.cut:
        return f"[{file.path}: the rest of its diff is left out]\n"
    return "" if file.diff else f"[{file.path} was {file.change}]\n"


class UndoReport(Struct):
    """Paths are from the folder where the session started. Each list is cut at 200."""

    text: str = ""  # all of the rest, as lines to show
    paths: list[str] = []  # all that change
    restored: list[str] = []
    removed: list[str] = []
    left: list[str] = []  # changed, but in no checkpoint
    unclear: list[str] = []  # of `paths`, those that the user may have changed
    conflicts: list[str] = []  # only in a dry run; otherwise they make it fail
    missed: list[str] = []  # why some of the calls had no checkpoint
    message: str = ""  # the start of the user's message that began the turn
    token: str = ""  # empty if there is nothing to take back
