"""Tenure's arenas beside those of the runtimes' own planners: `python -m benchmarks.runtimes [PART...]`."""

import copy
import logging
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import tenure as tn
from benchmarks.harness import data_folder, machine, print_table
from tenure.models.tflite.outcome import Attendant
from tenure.models.tflite.shrinking import shrink_model, terms_of
from tenure.planning.assignment import size_without_reuse


def tflite_models():
    return sorted((data_folder() / "tflite").glob("*/*.tflite"))


def tflite():
    def row(path, target):
        plain, shared = (tn.plan_tflite(path, target, in_place=in_place) for in_place in (False, True))
        arenas = plain.runtime_arena_before, plain.runtime_arena_after, shared.runtime_arena_after
        return path.stem, plain.size, plain.optimal, *(arena or "unchecked" for arena in arenas)

    with tempfile.TemporaryDirectory() as folder:
        header = ["model", "planned part", "optimal", "stock arena", "with the plan", "in place"]
        print_table(header, (row(path, Path(folder, path.name)) for path in tflite_models()))


def shrink():
    from tflite_micro import runtime

    def inference_times(*sides):
        """The least CPU time of each model, in the very arena that was measured. They take turns."""
        interpreters = [runtime.Interpreter.from_bytes(s.model.content, arena_size=s.arena) for s in sides]
        best = [float("inf")] * len(sides)
        for _ in range(15):
            for index, interpreter in enumerate(interpreters):
                details = interpreter.get_input_details(0)
                values = np.random.default_rng(0).uniform(0, 100, details["shape"])
                interpreter.set_input(values.astype(details["dtype"]), 0)
                start = time.process_time()
                interpreter.invoke()
                best[index] = min(best[index], time.process_time() - start)
        return best

    def rows():
        for path in tflite_models():
            start = time.process_time()  # The check runs in a child, and so is left out.
            outcome = shrink_model(path, terms_of(None, "host", None, 0.1, 1.0), Attendant())
            seconds = time.process_time() - start
            if outcome.checked and outcome.plan.embedded:
                sides = before, after = outcome.before, outcome.after
                yield (
                    *(path.stem, before.arena, after.arena, f"{1 - after.arena / before.arena:.0%}"),
                    " to ".join(str(len(side.model.nodes)) for side in sides),
                    f"{outcome.extra_macs:+.1%}",
                    f"{len(after.model.content) / len(before.model.content) - 1:+.1%}",
                    " to ".join(f"{1000 * each:.3g}" for each in inference_times(*sides)),
                    f"{seconds:.1f}",
                )

    header = ["model", "stock arena", "shrunk", "saved", "operators", "multiply-adds", "file"]
    print_table([*header, "ms for an inference", "seconds to search"], rows())


def onnx():
    import huggingface_hub
    import onnx

    def row(name, path, dims=None):
        start = time.perf_counter()
        plain = tn.plan(tn.read_blocks(path, dims=dims))
        seconds = time.perf_counter() - start
        shared = tn.plan(tn.read_blocks(path, dims=dims, in_place=True))
        sizes = size_without_reuse(plain), plain.size, shared.size
        return name, len(plain.blocks), *sizes, plain.optimal and shared.optimal, f"{seconds:.2f}"

    paths = sorted(Path(onnx.__file__).parent.glob("backend/test/data/light/*.onnx"))
    models = [(path.stem.removeprefix("light_"), path) for path in paths]
    minilm = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    models.append(("all-MiniLM-L6-v2", minilm, {"batch_size": 1, "sequence_length": 128}))
    tn.read_blocks(paths[0])  # Starts the child process.
    header = ["model", "blocks", "no reuse", "arena", "in place", "both optimal", "seconds to read and plan"]
    print_table(header, (row(*model) for model in models))


def executorch():
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
    from executorch.exir.memory_planning import MemoryPlanningAlgorithmSuite, greedy
    from executorch.exir.passes import MemoryPlanningPass
    from torch import nn

    from tests.models.executorch_models import mobilenet_v2

    def arena(edge, algorithm):
        planning = MemoryPlanningPass(MemoryPlanningAlgorithmSuite([algorithm]))
        program = copy.deepcopy(edge).to_executorch(ExecutorchBackendConfig(memory_planning_pass=planning))
        return sum(program.executorch_program.execution_plan[0].non_const_buffer_sizes)

    def row(name, model, shape, partitioner=None):
        with torch.no_grad():
            exported = torch.export.export(model.eval(), (torch.randn(shape),))
            edge = to_edge_transform_and_lower(exported, partitioner=partitioner)
        default = arena(edge, greedy)
        ours = [arena(edge, tn.executorch_planner(in_place=in_place)) for in_place in (False, True)]
        return name, default, *(cell for size in ours for cell in (size, f"{1 - size / default:.1%}"))

    def encoder(layers):
        return nn.Sequential(
            *(nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True) for _ in range(layers))
        )

    stages = [(nn.Conv2d(a, b, 3, 2), nn.ReLU()) for a, b in ((3, 32), (32, 64), (64, 128))]
    cnn = nn.Sequential(*(layer for stage in stages for layer in stage))
    models = [
        ("three convolutions, 96 by 96", cnn, (1, 3, 96, 96)),
        ("MobileNetV2, 224 by 224", mobilenet_v2(), (1, 3, 224, 224)),
        ("four encoder layers, sequence 128", encoder(4), (1, 128, 256)),
        ("one encoder layer, delegated to XNNPACK", encoder(1), (1, 128, 256), [XnnpackPartitioner()]),
    ]
    print_table(
        ["model", "default planner", "Tenure", "saved", "in place", "saved"],
        (row(*model) for model in models),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    parts = {part.__name__: part for part in (tflite, shrink, onnx, executorch)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(f"The parts are {', '.join(parts)}.")
    print(machine())
    for name in sys.argv[1:] or parts:
        parts[name]()
