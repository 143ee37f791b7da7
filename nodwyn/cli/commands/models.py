"""`nodwyn models`: the configured models and whether they answer, or what a server offers."""

import argparse

from nodwyn.cli.render.dialogue import print_json, print_table, say
from nodwyn.errors import Refused
from nodwyn.models.rows import ModelRow, model_rows
from nodwyn.services import Services, open_services


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("server", nargs="?", help="list what this [servers.NAME] offers instead")
    parser.add_argument("--json", action="store_true", help="print a JSON array")


async def main(args: argparse.Namespace) -> int:
    async with open_services() as services:
        if args.server:
            await _list_offered(services, args.server, as_json=args.json)
        else:
            await _list_configured(services, as_json=args.json)
    return 0


async def _list_configured(services: Services, *, as_json: bool) -> None:
    rows = await model_rows(services.config(), services.catalog)
    if as_json:
        print_json(rows)
    elif rows:
        print_table(("NAME", "MODEL", "HOST", "LABELS", "STATUS"), list(map(_cells, rows)))
    else:
        say("No models yet. Run `nodwyn init` to set one up.")


async def _list_offered(services: Services, name: str, *, as_json: bool) -> None:
    offered = await services.catalog.offered(services.config().server(name))
    if offered.error:
        raise Refused(f"{name} gave no list of models: {offered.error}")
    if as_json:
        print_json(offered.models)
    else:
        rows = [(f"{name}/{model.id}", str(model.num_ctx or "-")) for model in offered.models]
        print_table(("FOR --model", "CONTEXT"), rows)


def _cells(row: ModelRow) -> tuple[str, ...]:
    status = f"{'ok' if row.ok else 'fails'}: {row.detail}"
    return row.name, row.model, row.host, ",".join(row.labels) or "-", status
