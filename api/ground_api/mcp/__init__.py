"""The catalog as an MCP server, for AI agents."""
