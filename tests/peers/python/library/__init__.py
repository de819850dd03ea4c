"""A lending library MCP server with defects that the BUGS variable enables."""
