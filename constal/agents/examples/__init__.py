"""Short agents to read and copy. docs/agents.md says how to run each."""
