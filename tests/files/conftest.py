from tests.tools.conftest import bubblewrap, open_tools, tools  # noqa: F401
