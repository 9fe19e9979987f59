"""Pages for people to read: each is one HTML file that works offline and runs no script."""
