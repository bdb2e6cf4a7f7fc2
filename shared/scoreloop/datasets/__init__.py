"""Reading users' data as a stream of rows."""
