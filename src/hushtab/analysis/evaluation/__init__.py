"""How a release does on the recipient's own labelled rows. Nothing here is private."""
