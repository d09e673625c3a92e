"""What is learnt of sound nodes: their groups, their profiles, and what peers predict of each."""
