"""Our own small in-context transformer."""
