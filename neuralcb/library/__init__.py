"""The engine without a server: `fit`, and the `Model` that it returns."""
