"""Methods that show the models on offer and choose among them."""

from msgspec import Struct

from nodwyn.daemon import task_defaults
from nodwyn.daemon.connection import Connection
from nodwyn.daemon.methods.sessions import Choosing, Target, acting_on
from nodwyn.daemon.table import EVERYONE, OWNER, Params, method
from nodwyn.egress.origin import host_of
from nodwyn.errors import UsageError
from nodwyn.models.catalog import Offered
from nodwyn.models.rows import ModelRow, model_rows
from nodwyn.session.details import Details, ModelDetails


class SetModel(Choosing):
    id: str


@method("session.model.set", callers=OWNER, slow=True)
async def set_model(caller: Connection, params: SetModel) -> ModelDetails | None:
    """Choose the conversation's model: a `name`, or a `model` id on a `server`. An `effort` alone
    keeps the model. During a turn the choice is queued. The answer is the model now."""
    choice = params.choice()
    if choice is None:
        raise UsageError("choose a model: give a name, a server and a model, or an effort")
    session = await acting_on(caller, params.id)
    await session.set_model(choice, by=caller.via)
    return session.details().model


class SetDelegates(Target):
    delegates: list[str]


@method("session.delegates.set")
async def set_delegates(caller: Connection, params: SetDelegates) -> Details:
    """Change the models that this task may hand work to. It must have opened with some."""
    session = await acting_on(caller, params.id)
    session.set_delegates(params.delegates)
    return session.details()


class Probing(Params):
    probe: bool = True


@method("models.status", callers=OWNER, slow=True)
async def status(caller: Connection, params: Probing) -> list[ModelRow]:
    """The configured models, `control` first, and whether each answers. Without `probe`, no
    server is asked and `ok` is null."""
    services = caller.hub.services
    return await model_rows(services.config(), services.catalog, probe=params.probe)


class ServerRow(Struct):
    name: str
    provider: str
    host: str


@method("models.servers", callers=OWNER)
async def servers(caller: Connection, params: Params) -> list[ServerRow]:
    """The configured servers, any of whose models a conversation can be put on."""
    configured = caller.hub.services.config().servers
    return [ServerRow(name, each.provider, host_of(each.url)) for name, each in configured.items()]


class OnServer(Params):
    server: str


@method("models.offered", callers=OWNER, slow=True)
async def offered(caller: Connection, params: OnServer) -> Offered:
    """The models that a configured server lists, asked with its key. If it will not list them,
    `error` says why, and an id can still be typed."""
    services = caller.hub.services
    return await services.catalog.offered(services.config().server(params.server))


@method("newtask.last", callers=EVERYONE, slow=True)
async def last(caller: Connection, params: Params) -> task_defaults.NewTask:
    """The project, model, judge, helpers and strategies chosen last, as far as you may choose
    them and they still exist, and the `projects` that have sessions."""
    return await task_defaults.recall(caller.hub, caller.via)
