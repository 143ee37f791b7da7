"""An image in a tool's result goes to one host, and only with the user's consent."""

from nodwyn.egress.origin import host_of
from nodwyn.errors import Refused
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Confirm, LlmReq, StoredImage
from nodwyn.models.choice import ModelChoice
from nodwyn.tools.approvals import Approvals


class Images:
    def __init__(self, journal: Journal, models: ModelChoice, approvals: Approvals) -> None:
        self._journal = journal
        self._models = models
        self._approvals = approvals

    async def keep(self, request: LlmReq, name: str, media_type: str, data: bytes) -> StoredImage:
        """For the model that `request` went to."""
        if not (await self._models.profile(request.name)).vision:
            raise Refused("This model does not take images.")
        host = host_of(request.shape.url)
        question = Confirm("attach", f"Send images from tools to {host}?", ctx=request.ctx)
        question.detail, question.always = f"{name} ({len(data):,} bytes)", f"images to {host}"
        await self._approvals.require(question, yes_answers=True)
        return StoredImage(name, media_type, len(data), self._journal.blobs.put(data), host)
