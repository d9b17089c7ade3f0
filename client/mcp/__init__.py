"""`sessions mcp`: past sessions as tools for any agent."""
