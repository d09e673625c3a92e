"""Methods compared at the steps that bring them to one level of error in the same time."""
