"""Content that a person agreed to send to one host goes to no other."""

from nodwyn.window.context import Context

_ELSEWHERE = "it was attached for another host"
_BLIND = "it does not take images"


def withheld(context: Context, host: str, sees: bool) -> dict[int, str]:
    """Why each attachment, or each result's images, must be left out of a request, by seq."""
    reasons = {}
    for said in context.attached:
        assert said.attachment
        attachment = said.attachment
        if host != attachment.host:
            reasons[said.seq] = _ELSEWHERE
        elif attachment.digest and not sees:
            reasons[said.seq] = _BLIND
    for result in context.illustrated:
        if any(image.host != host for image in result.images):
            reasons[result.seq] = _ELSEWHERE
        elif not sees:
            reasons[result.seq] = _BLIND
    return reasons
