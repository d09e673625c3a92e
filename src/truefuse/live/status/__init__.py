"""`network status`: asking every node what it sees, and combining the answers."""
