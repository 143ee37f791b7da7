"""`nodwyn init`: set up the default model, by questions or by flags, and try it."""

import argparse

from nodwyn.cli.render.dialogue import ask_secret, say
from nodwyn.cli.setup.candidate import Candidate, typed_address
from nodwyn.cli.setup.guide import MAX_LISTED, interview
from nodwyn.config.load import MIN_CONTEXT, MODEL_RULES, LiveConfig
from nodwyn.config.paths import Paths
from nodwyn.config.presets import ANY_SERVER, HOSTED, OLLAMA, ollama_address, provider_at
from nodwyn.egress import keys
from nodwyn.egress.keychain import variable_for
from nodwyn.errors import Refused, UsageError
from nodwyn.protocol_table import PROTOCOLS

_NOT_SAVED = (
    "It was not saved. Correct --provider, --url, --model or --num-ctx, or give a key with "
    "--key-stdin, and try again; --no-check saves it anyway."
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no options it asks. With any, it asks nothing."
    add = parser.add_argument
    add(
        "--provider",
        choices=tuple(dict.fromkeys((OLLAMA.name, *HOSTED, *PROTOCOLS))),
        help="a service or a protocol; with --url, openai is any chat-completions server",
    )
    add("--url", help="the server's address; by default the provider's own")
    add("--model", metavar="ID", help="not needed when the server has only one")
    add("--key-stdin", action="store_true", help="read a key from stdin, store it and bind it")
    add("--credential", metavar="CLASS", help="the key's class; by default the server's name")
    add("--num-ctx", type=int, metavar="N", help="the context size; by default the server's word")
    add("--no-check", action="store_true", help="save without trying the model")


async def main(args: argparse.Namespace) -> int:
    paths = Paths.find()
    await (_set_up_by_flags(paths, args) if any(vars(args).values()) else set_up(paths))
    say("Now run `nodwyn` in a project's folder.")
    return 0


async def set_up(paths: Paths) -> None:
    if current := LiveConfig(paths)().control:
        say(f"The default model is now {current.model}, at {current.url}. Ctrl-C keeps it.\n")
    try:
        candidate, model_id = await interview(paths)
    except EOFError:
        raise UsageError(
            "no model was set up. Without questions, run `nodwyn init --url URL --model ID`"
        ) from None
    await _save(candidate, model_id)


async def _set_up_by_flags(paths: Paths, args: argparse.Namespace) -> None:
    if args.num_ctx is not None and not MODEL_RULES["num_ctx"].accepts(args.num_ctx):
        raise UsageError(f"--num-ctx must be the model's context in tokens, at least {MIN_CONTEXT}")
    if args.model and not MODEL_RULES["model"].accepts(args.model):
        raise UsageError("--model must be the model's id, on one line and with no space around it")
    candidate = _server(paths, args)
    if args.credential:
        keys.check_class(args.credential)
        candidate.name_key(args.credential)
    credential = candidate.key_class
    if args.key_stdin:
        await candidate.store_key(ask_secret("Key"))
    elif args.credential or keys.has_key(paths, credential):
        candidate.bind_key()
    elif candidate.is_hosted and not candidate.server.credential:
        variable = variable_for(credential)
        raise UsageError(f"this server needs a key: add --key-stdin, or put it in {variable}")
    if not (args.provider or args.no_check):
        await candidate.prefer_ollama()
    model_id = args.model or await _only_model(candidate)
    if not args.no_check:
        status = await candidate.try_model(model_id, args.num_ctx)
        verdict = f"{model_id}: {status.detail}"
        if not status.ok:
            raise Refused(f"{verdict}\n{_NOT_SAVED}")
        say(verdict)
    await _save(candidate, model_id, args.num_ctx)


def _server(paths: Paths, args: argparse.Namespace) -> Candidate:
    url = args.url and typed_address(args.url)
    name = args.provider or (None if url else OLLAMA.name)
    # "openai" names a service, and with an address, the protocol that most servers speak.
    if url and name in (None, ANY_SERVER):
        return Candidate(paths, provider_at(url), url)
    if name == OLLAMA.name:
        return Candidate(paths, OLLAMA.provider, url or ollama_address())
    preset = HOSTED.get(name or "") or next(p for p in HOSTED.values() if p.provider == name)
    return Candidate(paths, preset.provider, url or preset.url, preset)


async def _only_model(candidate: Candidate) -> str:
    offered = await candidate.offered()
    ids = [model.id for model in offered.models]
    if len(ids) == 1:
        return ids[0]
    if offered.error:
        raise UsageError(f"{offered.error}\nIf the server has no list of models, give --model ID.")
    more = ", ..." if len(ids) > MAX_LISTED else ""
    listed = ", ".join(ids[:MAX_LISTED]) or "no models"
    raise UsageError(f"choose a model with --model ID: the server has {listed}{more}")


async def _save(candidate: Candidate, model_id: str, num_ctx: int | None = None) -> None:
    config = LiveConfig(candidate.paths)
    named = set(config().models)
    filled = await candidate.save(model_id, num_ctx)
    say(f"Saved {model_id} as the default model in {candidate.paths.config_file}")
    for kept in config().models.keys() - named:
        say(f"The old default is kept as [models.{kept}].")
    if filled:
        fields = ", ".join(f"{key} = {str(value).lower()}" for key, value in filled.items())
        say(f"Filled in: {fields}.")
