"""The wire protocols, by the names that `provider` takes. Each is a file in models/protocols/."""

from msgspec import Struct

BEARER = "header:Authorization:Bearer"


class Row(Struct, frozen=True):
    title: str
    code: str  # "FILE:CLASS", imported on first use
    key_positions: tuple[str, ...] = (BEARER,)  # the first for which a key is bound is used


PROTOCOLS = {
    "ollama": Row("Ollama", "ollama:Ollama"),
    "openai": Row(
        "Chat completions", "chat_completions:ChatCompletions", (BEARER, "header:api-key")
    ),
    "anthropic": Row("Anthropic Messages", "anthropic:Anthropic", ("header:x-api-key", BEARER)),
    "responses": Row("OpenAI Responses", "responses:Responses", (BEARER, "header:api-key")),
}
