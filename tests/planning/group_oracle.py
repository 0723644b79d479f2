"""The rules of rigid groups, byte by byte, and instances to try them on."""

from dataclasses import replace
from itertools import combinations, pairwise

from tenure import Block
from tenure.planning.block import GroupedBlock
from tests.planning import oracle


def bodies(blocks):
    """For each group, and each family that is in none: its members with their starts, and its cells.

    A cell is a time and a byte that the body takes then. A body starts at its lowest member.
    """
    found = {}
    for root, (family, times) in oracle.families(blocks).items():
        name, shift = ((root.group,), root.shift) if isinstance(root, GroupedBlock) else (root.id, 0)
        found.setdefault(name, []).append((root, shift, family, times))
    result = []
    for roots in found.values():
        bottom = min(shift for _, shift, _, _ in roots)
        members = [(b, shift - bottom + start) for _, shift, family, _ in roots for b, start in family]
        cells = {
            (time, shift - bottom + byte)
            for root, shift, _, times in roots
            for time in times
            for byte in range(root.size)
        }
        result.append((members, cells))
    return result


def allows(members, offset, alignment):
    return oracle.allows(members, offset, 1) and all(
        (offset + start) % alignment == 0 for block, start in members if block.alias_of is None
    )


def moved(cells, offset):
    return frozenset((time, byte + offset) for time, byte in cells)


def is_valid(blocks, offsets, alignment=1):
    taken = []
    for members, cells in bodies(blocks):
        offset, *others = {offsets[block.id] - start for block, start in members}
        if others or offset < 0 or not allows(members, offset, alignment):
            return False
        taken += moved(cells, offset)
    return len(taken) == len(set(taken))


def peak(blocks):
    times = [time for _, cells in bodies(blocks) for time, _ in cells]
    return max(map(times.count, set(times)), default=0)


def fits(blocks, size, alignment=1):
    """Tries every offset for every body."""

    def extend(choices):
        if not choices:
            return True
        fewest, *others = sorted(choices, key=len)
        return any(
            extend([[at for at in places if at.isdisjoint(cells)] for places in others]) for cells in fewest
        )

    return extend(
        [
            [
                moved(cells, offset)
                for offset in range(size - max(start + block.size for block, start in members) + 1)
                if allows(members, offset, alignment)
            ]
            for members, cells in bodies(blocks)
        ]
    )


def smallest_size(blocks, alignment=1):
    size = peak(blocks)
    while not fits(blocks, size, alignment):
        size += 1
    return size


def random_blocks(random, count, constraints=oracle.CONSTRAINTS, *, alignment=1, **ranges):
    """Blocks that have some plan, and lie in groups as they did in that plan."""
    blocks = oracle.random_blocks(random, count, set(constraints) - {"pins", "alignment"}, **ranges)
    for index, block in enumerate(blocks):
        if block.size and not block.gaps and block.alias_of is None and random.random() < 0.7:
            group = f"g{(block.lower + random.randrange(6)) // 4}"
            figures = block.id, block.lower, block.upper, block.size
            blocks[index] = GroupedBlock(*figures, group=group, shift=random.randrange(5) * alignment)
    offsets, taken = {}, set()
    for members, cells in bodies(blocks):
        offset = random.randrange(3) * alignment
        while not taken.isdisjoint(moved(cells, offset)):
            offset += alignment
        taken |= moved(cells, offset)
        offsets |= {block.id: offset + start for block, start in members}
    for index, block in enumerate(blocks):
        if "alignment" in constraints and random.random() < 0.4:
            block = replace(block, alignment=max(n for n in (1, 2, 3, 4) if offsets[block.id] % n == 0))
        if "pins" in constraints and random.random() < 0.1:
            block = replace(block, offset=offsets[block.id])
        blocks[index] = block
    return blocks


def jigsaw(random, count, height=64):
    """A perfect packing in which some neighbours are tied together, so that `height` bytes still suffice."""
    blocks, column, time = [], [(0, 0, height)], 0
    while len(blocks) < count:
        time += 1
        low = random.randrange(len(column))
        ended = column[low : low + random.randint(1, 2)]
        start, end = ended[0][1], ended[-1][2]
        cuts = random.sample(range(start + 1, end), min(end - start - 1, random.randint(len(column) < 5, 1)))
        column[low : low + len(ended)] = [(time, *edges) for edges in pairwise([start, *sorted(cuts), end])]
        blocks += [(lower, time, start, end) for lower, start, end in ended]
    blocks += [(lower, time + 1, start, end) for lower, start, end in column]
    groups = list(range(len(blocks)))
    for a, b in combinations(range(len(blocks)), 2):
        if b - a < 4 and random.random() < 0.2:
            groups[b] = groups[a]
    return [
        GroupedBlock(f"b{k}", lower, upper, end - start, group=f"g{groups[k]}", shift=start)
        for k, (lower, upper, start, end) in enumerate(blocks)
    ]


def banded_network(random, stages, rows=48):
    """A chain of stages. Each reads its input band by band, and writes its output band by band."""
    blocks, time, width = [], 1, 16 * random.randint(4, 24)
    born = 0
    for stage in range(stages):
        bands, depth = random.randint(1, 8), random.randint(1, 4)
        edges = [rows * band // bands for band in range(bands + 1)]
        inner = [16 * random.randint(4, 96) for _ in range(depth - 1)]
        following, end = 16 * random.randint(4, 24), time + bands * depth
        for band, (first, last) in enumerate(pairwise(edges)):
            top, bottom = max(first - 1, 0), min(last + 1, rows)
            name = f"{stage}.{band}"
            size, shift = (bottom - top) * width, top * width
            blocks.append(GroupedBlock(f"in {name}", born, time + 1, size, group=str(stage), shift=shift))
            for layer, row in enumerate(inner):
                blocks.append(Block(f"{name}.{layer}", time, time + 2, (last - first) * row))
                time += 1
            size, shift = (last - first) * following, first * following
            blocks.append(GroupedBlock(f"out {name}", time, end, size, group=str(stage + 1), shift=shift))
            time += 1
        born, width = end - 1, following
    return blocks
