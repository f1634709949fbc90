"""The HTTP client. It loads none of the engine, so importing it is quick."""
