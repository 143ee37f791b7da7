"""The body that chat completions and Ollama share: `messages` with roles, and `function` tools."""

from abc import abstractmethod

from msgspec.json import encode

from nodwyn.log.events import Shape, ToolSpec
from nodwyn.models.protocols.protocol import ShownMessage, ShownRequest, Wire, WireProtocol, given
from nodwyn.window.messages import AssistantMessage, Image, Result, UserMessage

BRIDGE = "Understood."  # some models refuse a user's message straight after a result


class RoleMessages(WireProtocol):
    @abstractmethod
    def _result(self, result: Result) -> Wire: ...

    @abstractmethod
    def _said(self, text: str, images: list[Image]) -> Wire: ...

    def _schema(self, parameters: Wire) -> Wire:
        return parameters

    def _envelope(self, shape: Shape, system: str, tools: list[ToolSpec]) -> Wire:
        return given(
            {
                "tools": [self._tool(spec) for spec in tools] or None,  # some servers refuse []
                "messages": [{"role": "system", "content": system}] if system else [],
            }
        )

    def _tool(self, spec: ToolSpec) -> Wire:
        schema = self._schema(spec.parameters)
        function = {"name": spec.name, "description": spec.description, "parameters": schema}
        return {"type": "function", "function": function}

    def _user(self, shape: Shape, message: UserMessage) -> list[Wire]:
        """A result can hold only text here, so its images follow it as the user's."""
        parts = [self._result(result) for result in message.results]
        texts = [f"[The image from {r.name}]" for r in message.results for _ in r.images]
        images = [image for result in message.results for image in result.images]
        if text := "\n\n".join(filter(None, [*texts, message.text])):
            if parts:
                parts += self._assistant(shape, AssistantMessage(BRIDGE))
            parts.append(self._said(text, images + message.images))
        return parts

    def _show(self, body: Wire) -> ShownRequest:
        tools = [ToolSpec(**tool["function"]) for tool in body.pop("tools", [])]
        return ShownRequest(body, tools, [_shown(message) for message in body.pop("messages")])


def _shown(message: Wire) -> ShownMessage:
    role, content = message.pop("role"), message.pop("content") or ""
    if isinstance(content, list):
        content = "\n".join(part.get("text") or f"[{part['type']}]" for part in content)
    content += "\n[image]" * len(message.pop("images", ()))
    calls = []
    for call in message.get("tool_calls", ()):
        function = call.pop("function")
        args = function["arguments"]
        calls.append((function["name"], args if isinstance(args, str) else encode(args).decode()))
    return ShownMessage(role, content, calls, message)
