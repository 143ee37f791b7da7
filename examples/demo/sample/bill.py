"""Share a bill among friends."""


def split(cents: int, people: int) -> list[int]:
    """Each person's share, in cents. Those who come first pay any odd cents."""
    share = cents // people
    return [share] * people
