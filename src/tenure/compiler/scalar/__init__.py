"""From a program to a graph of operations on single numbers, which a code generator can print.

The scalar graph holds only the usual path. A system that would leave it, by a bad pivot, a huge angle or a
NaN that meets a folded zero, is marked as *rare*, and the interpreter computes that system instead. The mark
depends on the system's own numbers alone, so its bits do not depend on the batch.
"""
