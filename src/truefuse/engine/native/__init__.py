"""Turns a stage into machine code for the vector unit, through LLVM."""
