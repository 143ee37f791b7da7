"""Methods that serve the console and manage its devices. All stay with this computer."""

from importlib import import_module

import trio
from msgspec import Struct

from nodwyn.daemon.connection import Connection
from nodwyn.daemon.devices import Device, Devices
from nodwyn.daemon.greeting import announce_revoked
from nodwyn.daemon.table import Params, method
from nodwyn.daemon.web.access import INVITATION_SECONDS
from nodwyn.daemon.web.listening import Where
from nodwyn.daemon.web.site import SITES, hold_site
from nodwyn.errors import Refused
from nodwyn.log.events import Via


class Serving(Where):
    folder: str | None = None


class Served(Struct):
    url: str
    public: str | None


@method("console.serve", slow=True)
async def serve(caller: Connection, params: Serving) -> Served:
    """Serve the web console until this connection closes, with the options of `nodwyn console`.
    `url` has a single-use ticket that signs a browser in as this computer. `public` is the
    address for other devices."""
    for module in ("app", "server"):  # slow enough to hold up the sessions of a running daemon
        await trio.to_thread.run_sync(import_module, f"{__package__}.{module}")
    site = hold_site(caller, Where(*(getattr(params, name) for name in Where.__struct_fields__)))
    site.folder = params.folder
    return Served(f"{site.listening.local}/#ticket={site.access.ticket()}", site.listening.public)


@method("console.folder")
async def folder(caller: Connection, params: Params) -> str | None:
    """The `folder` that `console.serve` was last given, which New task offers as a project."""
    site = SITES.get(caller.hub)
    return site.folder if site else None


class Inviting(Params):
    passkey: bool = False


class Invitation(Struct):
    url: str
    seconds: int
    public: bool
    qr: list[str]


@method("devices.invite")
async def invite(caller: Connection, params: Inviting) -> Invitation:
    """Make a single-use link that pairs a device, or with `passkey` lets it enrol one. `public`
    says whether other devices can reach it. `qr` is its QR code, in rows of 0 and 1."""
    import segno

    site = SITES.get(caller.hub)
    if site is None:
        raise Refused("an invitation is a link to the console; start nodwyn console first")
    via: Via = "passkey" if params.passkey else "invite"
    url = f"{site.listening.for_devices}/#{via}={site.access.invite(via)}"
    qr = ["".join(map(str, row)) for row in segno.make_qr(url).matrix_iter()]
    return Invitation(url, INVITATION_SECONDS, site.listening.public is not None, qr)


class DeviceRow(Struct):
    id: str
    name: str
    via: Via
    added: float
    seen: float
    connected: bool


@method("devices.list")
async def list_all(caller: Connection, params: Params) -> list[DeviceRow]:
    """The paired devices, oldest first. `seen` is when each was last connected."""
    site = SITES.get(caller.hub)
    connected = site.access.connected() if site else set()
    return [_row(each, each.id in connected) for each in Devices(caller.hub.paths).all()]


class Revoking(Params):
    device: str


@method("devices.revoke")
async def revoke(caller: Connection, params: Revoking) -> DeviceRow:
    """Forget a device, given by id or name, and drop its connections and queued messages."""
    device = Devices(caller.hub.paths).remove(params.device)
    if site := SITES.get(caller.hub):
        site.access.drop(device)
    caller.hub.drop_queued(device.id, device.via)
    await announce_revoked(caller.hub.paths, device.id, device.via)
    return _row(device, connected=False)


def _row(device: Device, connected: bool) -> DeviceRow:
    return DeviceRow(device.id, device.name, device.via, device.added, device.seen, connected)
