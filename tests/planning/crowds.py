"""Large instances in which each block meets thousands of pins, or of other blocks' gaps."""

from random import Random

from tenure import Block


def brief_pins_under_long_blocks(count, largest=4096):
    random = Random(0)
    return [
        Block(str(k), k, k + 1, 64, offset=random.randrange(count // 2) * 64)
        if k % 2
        else Block(str(k), k // 2, k + count // 2, random.randint(1, largest) * 64)
        for k in range(count)
    ]


def brief_pins_among_small_blocks(count):
    return brief_pins_under_long_blocks(count, largest=3)


def a_comb_of_pins(count):
    """The holes between the pins are a little too narrow for most of the other blocks."""
    random = Random(0)
    return [
        Block(str(k), 0, count, 1, offset=8 * k)
        if k % 2
        else Block(str(k), k, k + 50, random.randint(15, 40))
        for k in range(count)
    ]


def pins_that_come_late(count):
    random = Random(0)
    return [
        Block(str(k), count - random.randint(1, 9), count, 7, offset=50 * k)
        if k % 2
        else Block(str(k), k // 2, count, random.randint(1, 200))
        for k in range(count)
    ]


def long_gaps(count):
    random, blocks = Random(0), []
    for k in range(count):
        upper = k + random.randint(count // 4, count)
        gap = k + random.randint(1, 99), upper - random.randint(1, 99)
        blocks.append(Block(str(k), k, upper, random.randint(1, 4096), gaps=[gap]))
    return blocks


def short_gaps(count):
    random, blocks = Random(0), []
    for k in range(count):
        start = k + random.randint(1, count // 4)
        blocks.append(Block(str(k), k, k + count // 2, random.randint(1, 4096), gaps=[(start, start + 9)]))
    return blocks


def many_gaps_each(count):
    """It has `count` spans in all, and few enough blocks for the exact search."""
    random, blocks = Random(0), []
    for k in range(count // 50):
        times = sorted(random.sample(range(1, 4000), 100))
        gaps = list(zip(times[::2], times[1::2], strict=True))
        blocks.append(Block(str(k), 0, 4000, random.randint(1, 4096), gaps=gaps))
    return blocks


def one_block_with_many_gaps(count):
    random = Random(0)
    pins = [
        Block(str(k), 2 * k, 2 * k + 1, 9, offset=9 * at)
        for k, at in enumerate(random.sample(range(count), count))
    ]
    return [*pins, Block("restless", 0, 2 * count, 5, gaps=[(2 * k + 1, 2 * k + 2) for k in range(count)])]


ALL = [
    *(brief_pins_under_long_blocks, brief_pins_among_small_blocks, a_comb_of_pins, pins_that_come_late),
    *(long_gaps, short_gaps, many_gaps_each, one_block_with_many_gaps),
]
