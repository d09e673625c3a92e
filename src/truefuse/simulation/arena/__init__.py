"""Methods against attacks, each pair at the attack's worst size and probability."""
