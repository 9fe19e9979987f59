"""A study around the model: planning it, describing it, and judging what it released."""
