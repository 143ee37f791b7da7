"""The errors that people see. Each message names the cause and the fix.

NodwynError         a strategy's `guard` catches it, and can test its `kind`
├── UsageError      the caller's mistake; exit status 2
│   └── ConfigError
├── Refused         well formed, but not allowed or not possible now
├── ModelError      a request that gave no reply
└── Halt            ends the turn whatever the strategy does
"""


class NodwynError(Exception):
    kind = "error"
    exit_status = 1

    def __init__(self, message: str, *, kind: str | None = None) -> None:
        super().__init__(message)
        if kind:
            self.kind = kind

    @property
    def details(self) -> dict[str, int | float | str]:
        """Facts that a strategy can read from the error, by their names in Scheme."""
        return {}


class UsageError(NodwynError):
    kind = "usage"
    exit_status = 2


class ConfigError(UsageError):
    kind = "config"


class Refused(NodwynError):
    kind = "refused"


class ModelError(NodwynError):
    KINDS = (
        *("overflow", "rate-limit", "quota", "auth", "request", "server", "unreachable"),
        *("slip", "no-tools", "filtered", "signature"),
    )
    kind = "server"

    def __init__(
        self,
        message: str,
        *,
        kind: str = "server",
        retryable: bool = False,
        retry_after: float | None = None,
        status: int | None = None,
        complaint: str = "",
    ) -> None:
        super().__init__(message, kind=kind)
        self.retryable = retryable
        self.retry_after = retry_after
        self.status = status
        self.complaint = complaint or message  # the server's own words, if they are known apart

    @property
    def details(self) -> dict[str, int | float | str]:
        facts = {"status": self.status, "retry-after": self.retry_after}
        return {name: value for name, value in facts.items() if value is not None}


class Halt(NodwynError):
    """Kinds: limit (a spent budget), log (a failed write), stopped, internal (our fault)."""

    kind = "limit"


def first_cause(error: BaseException) -> BaseException:
    """Look through the groups in which trio wraps a task's failure."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
