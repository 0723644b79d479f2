"""TFLite Micro: the blocks of a model, the same model with an offline plan, and a smaller one.

| modules | job |
|---|---|
| `reader`, `model`, `kernels`, `blocks` | from a file to a graph, and on to blocks |
| `arena/`, `footprint`, `runtime` | estimating and measuring what the runtime needs |
| `planning`, `shrinking`, `rewrite/` | making a better model |
| `outcome`, `advice` | checking it, and what to tell the user |
| `offsets`, `writer`, `header` | from a graph to a file |
"""

from tenure.models.tflite.outcome import ModelPlan
from tenure.models.tflite.planning import plan_tflite, read_blocks
from tenure.models.tflite.shrinking import shrink_tflite

__all__ = ["ModelPlan", "plan_tflite", "read_blocks", "shrink_tflite"]
