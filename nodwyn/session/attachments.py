"""Bring a file into the conversation, for the one host that the person agrees to."""

from pathlib import Path, PurePath

from nodwyn.config.schema import CONTROL
from nodwyn.egress.origin import host_of
from nodwyn.errors import Refused, UsageError
from nodwyn.log.events import Attach, Confirm, Via
from nodwyn.models.profile import Profile
from nodwyn.session.resources import Resources
from nodwyn.tools.files.images import image_type
from nodwyn.window.context import BYTES_PER_TOKEN

# Limit on an attachment (text must also fit the model's high water): it is refused.
MAX_ATTACHMENT_BYTES = 10 * 2**20


def read_file(path: Path, *, may_wait: bool = False) -> bytes:
    """With `may_wait`, it may be a pipe, such as /dev/stdin."""
    try:
        if not (may_wait or path.is_file()):
            raise UsageError(f"{path} is not a file; check its path")
        with path.open("rb") as file:
            return file.read(MAX_ATTACHMENT_BYTES + 1)  # enough for it to be refused
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def check_size(name: str, data: bytes) -> None:
    if len(data) > MAX_ATTACHMENT_BYTES:
        raise UsageError(f"{name} is over {MAX_ATTACHMENT_BYTES >> 20} MB; attach a smaller file")


async def attach(
    resources: Resources, name: str, data: bytes, *, confirmed: bool, by: Via
) -> Attach:
    name = resources.world.clean(PurePath(name).name[:200])
    check_size(name, data)
    resources.models.forget_sizes()
    profile = await resources.models.profile(CONTROL)
    host = host_of(profile.settings.url)
    event = Attach(name, image_type(data) or "text/plain", len(data), host, by=by)
    if event.media_type == "text/plain":
        event.text = resources.world.clean(_as_text(name, data, profile))
    elif not profile.vision:
        raise Refused(
            f"{profile.settings.model} does not take images. Choose a model that does; "
            "for a chat-completions model, say vision = true in its table"
        )
    if not confirmed:
        question = Confirm("attach", f"Send {name} ({len(data):,} bytes) to {host}?")
        if not await resources.approvals.person_agrees(question):
            raise Refused(f"{name} was not attached", kind="declined")
    if event.text is None:
        event.digest = resources.journal.blobs.put(data)
    event.ctx = resources.journal.conversation.base.id
    return resources.journal.append(event)


def _as_text(name: str, data: bytes, profile: Profile) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise UsageError(
            f"{name} is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image; "
            "save it as one of those"
        )
    if len(data) / BYTES_PER_TOKEN > profile.marks.high_water:  # it could never be trimmed away
        raise Refused(
            f"{name} is too long for the window of {profile.settings.model}. "
            "Put it in the project and name it in a message, and the model can read it in pages"
        )
    return text
