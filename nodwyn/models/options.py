"""What a strategy may ask of one request."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from nodwyn.errors import UsageError
from nodwyn.models.protocols.protocol import ANY_TOOL, NO_TOOL, Settings, given
from nodwyn.models.protocols.values import MAX_COUNT, with_text
from nodwyn.text import did_you_mean
from nodwyn.window.prompt import Prompt

Tokens = Annotated[int, Meta(gt=0, le=MAX_COUNT)]
Text = Annotated[str, Meta(min_length=1)]


class AskOptions(Struct, forbid_unknown_fields=True, rename="kebab"):
    tools: list[str] | bool = True
    effort: str | None = None
    headroom: bool = False
    fit: Annotated[int, Meta(gt=0)] | None = None
    retry: bool = True
    temperature: Annotated[float, Meta(ge=0, le=100)] | None = None
    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None
    stop: list[Text] | Text | None = None
    max_output: Tokens | None = None
    tool_choice: str | None = None
    schema: str | None = None

    def chosen_tools(self, prompt: Prompt) -> list[str] | None:
        """None is all that are not hidden."""
        if isinstance(self.tools, bool):
            return None if self.tools else []
        for name in self.tools:
            if name not in prompt.tools:
                raise UsageError(
                    f"this session has no tool {name}{did_you_mean(name, prompt.tools)}. "
                    "The list is fixed when a strategy loads; (tool-names) gives it"
                )
        return list(dict.fromkeys(self.tools))

    def laid_over(self, settings: Settings, offered: list[str]) -> Settings:
        wanted = {
            "effort": self.effort or None,
            "temperature": None if self.temperature is None else float(self.temperature),
            "seed": self.seed,
            "stop": [self.stop] if isinstance(self.stop, str) else self.stop or None,
            "max_output": self.max_output,
            "tool_choice": self._tool_choice(offered),
            "schema": self._schema(),
        }
        return replace(settings, **given(wanted))

    def _tool_choice(self, offered: list[str]) -> str | None:
        choice = self.tool_choice
        if choice in (None, "auto") or (choice == NO_TOOL and not offered):
            return None
        if choice in offered or (choice in (ANY_TOOL, NO_TOOL) and offered):
            return choice
        near = did_you_mean(str(choice), offered)
        raise UsageError(
            f"tool-choice: this request offers no tool {choice}{near}. "
            f'Give the name of one that it offers, "{ANY_TOOL}" or "{NO_TOOL}"'
        )

    def _schema(self) -> dict[str, Any] | None:
        if self.schema is None:
            return None
        try:
            schema: dict[str, Any] = with_text(msgspec.json.decode(self.schema, type=dict), str)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"schema: give a JSON Schema, as JSON text ({error})") from None
        return schema or {"type": "object"}
