"""`trust`, the default estimator."""

from truefuse.methods.trust.estimator import trust

__all__ = ["trust"]
