"""The status page of `watch`."""
