"""The MCP server, through which an agent asks a running node or a recording."""
