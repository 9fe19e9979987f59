"""TabPATE: synthetic rows, labelled by noisy teacher votes, as an in-context student's context."""
