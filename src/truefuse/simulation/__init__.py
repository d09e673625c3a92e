"""Monte Carlo experiments: networks, signals, attacks, link faults, metrics and theory."""
