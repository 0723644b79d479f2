"""Indices, slices and masks that differ by system."""
