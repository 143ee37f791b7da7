"""Importing this declares every primitive, in the order of the reference."""

# isort: off
from nodwyn.session.primitives import models, calls, contexts, conversation, outside, history

__all__ = ["calls", "contexts", "conversation", "history", "models", "outside"]
