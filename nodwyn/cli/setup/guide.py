"""The questions of `nodwyn init`: which server, which key, which model."""

from nodwyn.cli.render.dialogue import ask, ask_secret, confirm, say
from nodwyn.cli.render.summaries import counted, one_line, short_number
from nodwyn.cli.setup.candidate import Candidate, typed_address
from nodwyn.config.paths import Paths
from nodwyn.config.presets import HOSTED, OLLAMA, ollama_address, provider_at
from nodwyn.config.urls import origin_of
from nodwyn.egress import keys
from nodwyn.egress.keychain import variable_for
from nodwyn.egress.vault import from_environment
from nodwyn.errors import NodwynError, Refused, UsageError
from nodwyn.models.protocols.listings import OfferedModel

MAX_LISTED = 20


async def interview(paths: Paths) -> tuple[Candidate, str]:
    """Ask until a model works, or the person settles for one that does not answer yet."""
    while True:
        candidate = await _choose_server(paths)
        await candidate.prefer_ollama()
        if candidate.server.provider != OLLAMA.provider or candidate.server.url.startswith(
            "https:"
        ):
            await _choose_key(candidate)
            if candidate.server.credential:  # without it, the server may have kept silent
                await candidate.prefer_ollama()
        offered = await candidate.offered()
        if offered.error:
            say(f"The server gave no list of models: {offered.error}")
        elif not offered.models and candidate.server.provider == OLLAMA.provider:
            say("Ollama has no models yet. Get one that can call tools, with `ollama pull NAME`.")
        if model_id := _choose_model(offered.models):
            say(f"Trying {model_id} ...")
            status = await candidate.try_model(model_id)
            say(f"{model_id}: {status.detail}")
            if status.ok or confirm("Save it all the same?"):
                return candidate, model_id
        say()


async def _choose_server(paths: Paths) -> Candidate:
    ollama, default = None, ""
    try:
        ollama = Candidate(paths, OLLAMA.provider, ollama_address())
        found = await ollama.offered()
        state = "not running" if found.error else counted(len(found.models), "model")
        state, default = f"at {ollama.server.url} ({state})", "1" if found.models else ""
    except UsageError as error:
        state = f"({error})"
    others = "another server: llama.cpp, vLLM, LM Studio, Groq, ..."
    menu = [f"{OLLAMA.title} {state}", *(preset.title for preset in HOSTED.values()), others]
    numbered = {str(number): preset for number, preset in enumerate(HOSTED.values(), 2)}
    say("Where is your model?")
    for number, line in enumerate(menu, 1):
        say(f"{number:>3}  {line}")
    while True:
        answer = ask(f"Choose 1 to {len(menu)}, or give an address", default)
        try:
            if answer.lower() in ("1", OLLAMA.name) and ollama:
                return ollama
            if preset := numbered.get(answer) or HOSTED.get(answer.lower()):
                return Candidate(paths, preset.provider, preset.url)
            if answer == str(len(menu)):
                answer = ask("Its address, such as http://localhost:8080/v1")
            if answer and not answer.isdigit():
                url = typed_address(answer)
                return Candidate(paths, provider_at(url), url)
        except UsageError as error:
            say(str(error))


async def _choose_key(candidate: Candidate) -> None:
    origin, credential = origin_of(candidate.server.url), candidate.key_class
    if not origin.is_private_channel:
        say("No key will be sent, since this address is not encrypted.")
        return
    namesake = keys.class_for(candidate.paths, candidate.server, adopt=True)
    if namesake != credential and confirm(f"Send your key {namesake!r} to {origin.authority}?"):
        candidate.name_key(credential := namesake)
    if from_environment(credential):
        say(f"Using the key in {variable_for(credential)}.")
        candidate.bind_key()
        return
    is_stored = keys.has_key(candidate.paths, credential)
    otherwise = "keep the stored one" if is_stored else "use none"
    while value := ask_secret(f"Your key for {origin.authority}, or Enter to {otherwise}"):
        try:
            await candidate.store_key(value)
            say(f"The key is in your keychain, and goes only to {origin.authority}.")
        except Refused:
            candidate.name_key(credential)
            say(keys.hold_key(candidate.paths, credential, candidate.server, value))
        except NodwynError as error:
            say(str(error))
            continue
        return
    if is_stored:
        candidate.bind_key()


def _choose_model(models: list[OfferedModel]) -> str:
    """A model's id, or nothing to start again. A word narrows a long list."""
    shown = models
    while shown:
        for number, model in enumerate(shown[:MAX_LISTED], 1):
            context = f"  ({short_number(model.num_ctx)} context)" if model.num_ctx else ""
            say(f"{number:>3}  {one_line(model.id)}{context}")
        if len(shown) > MAX_LISTED:
            say(f"     and {len(shown) - MAX_LISTED} more: type a word to search")
        answer = ask("Which model? A number, an id or a word", "1" if len(shown) == 1 else "")
        if answer.isdecimal() and len(answer) < 3 and 0 < int(answer) <= len(shown[:MAX_LISTED]):
            return shown[int(answer) - 1].id
        words = answer.lower().split()
        shown = [model for model in models if all(word in model.id.lower() for word in words)]
        if not shown or any(model.id == answer for model in shown):
            return answer
    return ask("The model's id, or Enter to start again")
