"""What is learnt of sound nodes: their groups, their habits, and what peers predict of each."""
