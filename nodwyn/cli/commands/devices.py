"""`nodwyn devices`: invite, list and revoke the devices that may use the console."""

import argparse
import sys
import time
from typing import Any

from nodwyn.cli.render.dialogue import print_json, print_table, say
from nodwyn.config.paths import Paths
from nodwyn.errors import NodwynError
from nodwyn.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    parser.set_defaults(action="list", json=False)
    invite = actions.add_parser("invite", help="print a single-use link and its QR code")
    invite.add_argument(
        "--passkey", action="store_true", help="let it enrol a passkey, and so choose models"
    )
    listing = actions.add_parser("list", help="list the paired devices")
    listing.add_argument("--json", action="store_true", help="print JSON")
    revoke = actions.add_parser("revoke", help="forget a device and drop its connections")
    revoke.add_argument("device", help="its id or name")


async def main(args: argparse.Namespace) -> int:
    from nodwyn.daemon.client import SILENCE, connect

    async with connect(Paths.find()) as client:
        if args.action == "invite":
            _show_invitation(await client.call("devices.invite", passkey=args.passkey))
        elif args.action == "revoke":
            if client.passed_over:  # only the daemon can drop the device's connections
                raise NodwynError(f"{SILENCE} Nothing was revoked.")
            device = await client.call("devices.revoke", device=args.device)
            print(f"Revoked {printable(device['name'])} ({device['id']}).")
        elif args.json:
            print_json(await client.call("devices.list"))
        else:
            _show_devices(await client.call("devices.list"))
    return 0


def _show_invitation(invitation: dict[str, Any]) -> None:
    rows = [*invitation["qr"], "0" * len(invitation["qr"])]
    # Black on white whatever the terminal's colours, since not every camera reads the inverse.
    start, end = ("\x1b[30;107m", "\x1b[0m") if sys.stderr.isatty() else ("", "")
    for upper, lower in zip(rows[::2], rows[1::2], strict=False):
        cells = (" ▄▀█"[int(top + bottom, 2)] for top, bottom in zip(upper, lower, strict=True))
        print(start, *cells, end, sep="", file=sys.stderr)
    print(invitation["url"], flush=True)
    say(f"It works once, within {invitation['seconds'] // 60} minutes.")
    if not invitation["public"]:
        say("Only this computer can reach it. For a phone, give nodwyn console --proxy or --cert.")


def _show_devices(devices: list[dict[str, Any]]) -> None:
    if devices:
        print_table(("ID", "VIA", "SEEN", "NAME"), list(map(_cells, devices)))
    else:
        say("No devices. Pair one with nodwyn devices invite.")


def _cells(device: dict[str, Any]) -> list[str]:
    seen = time.strftime("%Y-%m-%d %H:%M", time.localtime(device["seen"]))
    return [
        device["id"],
        device["via"],
        "connected" if device["connected"] else seen,
        device["name"],
    ]
