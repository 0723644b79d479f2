"""From a graph to a program of kernel calls, with every operand's place decided."""
