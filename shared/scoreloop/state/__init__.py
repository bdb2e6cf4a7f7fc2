"""Keys and typed records in the state bucket."""
