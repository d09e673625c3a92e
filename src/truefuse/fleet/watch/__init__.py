"""`check` on a stream: one process follows a whole fleet."""
