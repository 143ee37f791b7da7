"""Importing this declares every primitive."""

from nodwyn.scripting.primitives import calls, contexts, conversation, history, models, project

__all__ = ["calls", "contexts", "conversation", "history", "models", "project"]
