"""The fixed start of every request: the system prompt and the tools."""

import msgspec

from nodwyn.log.events import SessionPrompt, ToolSpec
from nodwyn.window.context import Context
from nodwyn.window.entries import weigh


class Prompt:
    def __init__(self, event: SessionPrompt) -> None:
        self.event = event
        self.default_names = [tool.name for tool in event.tools if not tool.hidden]
        self.tools = {tool.name: tool for tool in event.tools}
        self._sizes = {tool.name: len(msgspec.json.encode(tool)) for tool in event.tools}

    def system(self, context: Context) -> str:
        return self.event.system if context.system is None else context.system

    def names(self, chosen: list[str] | None) -> list[str]:
        return self.default_names if chosen is None else chosen

    def specs(self, chosen: list[str] | None) -> list[ToolSpec]:
        return [self.tools[name] for name in self.names(chosen)]

    def size(self, context: Context, chosen: list[str] | None) -> int:
        return weigh(self.system(context)) + sum(map(self._sizes.__getitem__, self.names(chosen)))
