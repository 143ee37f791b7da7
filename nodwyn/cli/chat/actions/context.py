"""What a command of the chat has to work with."""

from typing import Protocol

from nodwyn.cli.chat.link import SessionLink

Option = tuple[str, str]  # what would be typed to choose it, and what it is


class Person(Protocol):
    @property
    def attended(self) -> bool:
        """Whether anyone is there to answer."""

    async def agrees(self, question: str, detail: str) -> bool:
        """With nobody there, the command itself was the yes."""

    async def picks(self, question: str, options: list[Option]) -> str | None:
        """None if they cancel. Where no list can be moved through, it is only printed."""

    def hand_back(self, text: str) -> None:
        """Offer a message to be edited and sent again."""


class Chat:
    def __init__(self, link: SessionLink, person: Person) -> None:
        self.link = link
        self.screen = link.screen
        self.person = person
        self.offered: list[str] = []  # SERVER/MODEL-ID, as `/model` last saw them


class Quit(Exception):
    pass
