"""Reading the schemas that other people wrote: in OpenAPI documents, and in an MCP server's tools."""
