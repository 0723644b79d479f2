"""Blocks with lifetimes go in, offsets in one arena come out. This layer knows nothing of devices."""

from tenure.planning.allocator import OffsetAllocator
from tenure.planning.block import Block
from tenure.planning.result import Plan, verify
from tenure.planning.solver import plan

__all__ = ["Block", "OffsetAllocator", "Plan", "plan", "verify"]
