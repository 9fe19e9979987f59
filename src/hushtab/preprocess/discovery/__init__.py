"""Private discovery of whatever a schema leaves out."""
