"""The additive model: the common form that prediction, explanation and the card walk."""
