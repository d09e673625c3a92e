"""`trust`, the default estimator. `estimator.py` composes it from the parts beside it."""

from truefuse.methods.trust.estimator import trust

__all__ = ["trust"]
