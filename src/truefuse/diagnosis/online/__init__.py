"""The diagnosis of a stream, round by round and in bounded memory."""
