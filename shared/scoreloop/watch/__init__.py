"""watch_traffic, and drift between any two datasets. It measures, and decides nothing."""
