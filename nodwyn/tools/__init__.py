"""What a model can do to a project: files, search, commands and MCP, behind approvals."""
