"""Times the element-wise workloads of `peers textbook` in Triton, at their best block size, once its input ends."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

LENGTH = 1 << 26
BLOCKS = (512, 1024, 2048, 4096)
ROUNDS = 9
LAUNCHES = 5

Tensor = Any


@triton.jit
def step(a: tl.tensor, b: tl.tensor, c: tl.tensor, n: int, kind: tl.constexpr, block: tl.constexpr) -> None:
    """One kernel for each `kind`, of which only its own statements are compiled."""
    i = tl.program_id(0) * block + tl.arange(0, block)
    x = tl.load(a + i, mask=i < n)
    y = tl.load(b + i, mask=i < n)
    if kind == "triad":
        z = x + 0.4 * y
    elif kind == "scale":
        z = x * 0.75
    elif kind == "blend":
        z = (x.to(tl.int32) * 77 + y.to(tl.int32) * 179) >> 8
    elif kind == "subtract":
        z = x - y
    elif kind == "square":
        z = x * x
    elif kind == "stretch":
        z = x * 3 + 1
    elif kind == "root":
        z = tl.sqrt_rn(x)
    else:
        d = (tl.log(x / y) + 0.02 + 0.045) / 0.3
        z = x * (0.5 + 0.5 * tl.erf(d * 0.70710678)) - y * 0.98019867 * (0.5 + 0.5 * tl.erf((d - 0.3) * 0.70710678))
    tl.store(c + i, z.to(c.dtype.element_ty), mask=i < n)


def milliseconds(run: Callable[[], None]) -> float:
    samples = []
    for _ in range(ROUNDS):
        run()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(LAUNCHES):
            run()
        torch.cuda.synchronize()
        samples.append((time.perf_counter() - start) * 1e3 / LAUNCHES)
    return statistics.median(samples)


def measure(name: str, steps: list[tuple[str, Tensor, Tensor, Tensor]], expected: Tensor) -> None:
    def in_blocks(block: int) -> Callable[[], None]:
        def run() -> None:
            for kind, a, b, c in steps:
                step[(triton.cdiv(len(c), block),)](a, b, c, len(c), kind, block)

        return run

    best = min(milliseconds(in_blocks(block)) for block in BLOCKS)
    torch.testing.assert_close(steps[-1][3], expected, rtol=1e-3, atol=1e-4)
    print(name, best, flush=True)


def main() -> None:
    sys.stdin.read()
    a, b, c, d = (torch.rand(LENGTH, device="cuda") + 0.5 for _ in range(4))
    measure("triad", [("triad", a, b, c)], a + 0.4 * b)
    halves = torch.cat([a, b]).half()
    measure("f16-scale", [("scale", halves, halves, torch.empty_like(halves))], halves * 0.75)
    x, y, z = (torch.randint(256, (4 * LENGTH,), dtype=torch.uint8, device="cuda") for _ in range(3))
    measure("u8-blend", [("blend", x, y, z)], ((x.int() * 77 + y.int() * 179) >> 8).byte())
    chain = [("subtract", a, b, d), ("square", d, d, c), ("stretch", c, c, d), ("root", d, d, c)]
    measure("chain", chain, ((a - b) ** 2 * 3 + 1).sqrt())
    spread = ((a / b).log() + 0.065) / 0.3
    price = a * torch.special.ndtr(spread) - b * 0.98019867 * torch.special.ndtr(spread - 0.3)
    measure("black-scholes", [("price", a, b, c)], price)


if __name__ == "__main__":
    main()
