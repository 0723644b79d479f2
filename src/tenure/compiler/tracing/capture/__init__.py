"""Watches the outside values that a function reads."""
