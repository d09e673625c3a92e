"""What a fleet's owner knows: the site and its notes."""
