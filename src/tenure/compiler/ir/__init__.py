"""The graph: what a function does to one system."""
