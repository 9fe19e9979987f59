"""The studies of Carvalho and Cordy: how leakage moves as one thing is varied."""
