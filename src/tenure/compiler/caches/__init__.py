"""Bounded caches, in memory and on disk."""
