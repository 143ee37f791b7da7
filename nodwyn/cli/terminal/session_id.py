"""The argument that names the session which a command acts on."""

import argparse


def add_session_id(parser: argparse._ActionsContainer) -> None:
    about = "a session, the start of its id, or `last` (the default)"
    parser.add_argument("id", metavar="ID", nargs="?", default="last", help=about)
