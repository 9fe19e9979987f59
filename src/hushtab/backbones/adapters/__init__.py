"""Other makers' models, each through its own package."""
