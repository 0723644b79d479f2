"""Turns loops and branches into regions of the graph."""
