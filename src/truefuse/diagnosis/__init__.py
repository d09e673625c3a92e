"""Arrays in, findings out: which node is at fault, how, and since when.

A *node* is one sensor, and a *round* is one time at which the nodes report. Nodes that measure the
same thing form a *group*, and the nodes with which one is compared are its *peers*. A *sound* node
has no fault. `whole.diagnose` is the way in, and `thresholds` defines the statistics.
"""
