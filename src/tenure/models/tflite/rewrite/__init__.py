"""Rewriting a model with stock operators, so that it gives the same outputs in less memory.

| module | job |
|---|---|
| `padding`, `groups`, `bands`, `halo` | the rewrites, which make their operators with a `draft` |
| `stages` | the runs of operators that could be split, and the ways to split each |
| `appraisal`, `loads` | what one split, or a whole rewritten model, costs |
| `route`, `search` | the cheapest splits under a limit on memory, and the best limit |
"""
