"""Ways of serving a model so that it leaks less. None is a guarantee."""
