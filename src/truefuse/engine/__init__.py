"""Runs a method: on one node, on a recorded stream, or on packs of simulated runs.

From an equation to machine code:

1. A method's step runs on `maths.Value` objects, which record its arithmetic. This is *tracing*.
2. `round.py` connects the record to the arrays, or *tables*, of readings, estimates and memories.
   A *stage* is a list of writes to those tables.
3. `native/plan.py` removes repeated work, and orders the rest into as few passes over the links as
   it can.
4. `native/kernel.py` writes LLVM code in which each vector lane does one of a *pack* of 8 runs.
   `native/cache.py` compiles it and keeps it on disk.
5. `machine.py` allocates the arrays and runs the rounds, without Python's global lock.

It uses llvmlite rather than Numba, because a traced method reads like its equation, with no loops
or scratch arrays. The record is also an exact key for the cache.
"""
