"""The use cases, which join the engine to the store."""
