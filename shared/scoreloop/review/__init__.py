"""People labelling a run's rows, and accepting synthetic cases."""
