"""What is predicted. One object a kind of outcome owns all that depends on that kind."""
