"""What people take away from a run."""
