"""Measures what a kernel adds to a debug build.

Compiles a program that launches generated kernels, and takes away the time of one that launches a single short kernel.
"""

import json
import random
import resource
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RUNS = 3

HELPER = """use falx::prelude::*;
#[device]
fn blend(a: f32, b: f32, t: f32) -> f32 { a + (b - a) * t }
"""


def statements(count: int, seed: int) -> str:
    """A body of everyday numeric statements, in which each uses earlier ones."""
    rng = random.Random(seed)
    names = ["scale"]
    lines = ["let mut sum = 0.0;"]
    while len(lines) < count - 1:
        new, x, y = f"v{len(lines)}", names[-1], rng.choice(names)
        number = rng.randint(2, 9)
        line = rng.choice(
            [
                f"let {new} = a[i] * {x} + {number}.5;",
                f"let {new} = ({x} - {y}).abs();",
                f"let {new} = if {x} > {y} {{ {x} }} else {{ {number}.0 }};",
                f"let {new} = blend({x}, b[i], 0.{number});",
                f"let {new} = (i % {number}) as f32 * {x};",
                f"sum += {x} * {y};",
                f"for k in 0..{number} {{ sum += b[k] * {x}; }}",
            ]
        )
        lines.append(line)
        if line.startswith("let"):
            names.append(new)
    return "\n    ".join([*lines, f"c[i] = sum + {names[-1]};"])


def program(kernels: int, length: int) -> str:
    parameters = "i: usize, a: &[f32], b: &[f32], scale: f32, c: &mut [f32]"
    items = [f"#[kernel]\nfn k{n}({parameters}) {{\n    {statements(length, n)}\n}}\n" for n in range(kernels)]
    launches = [f"queue.parallel_for(9, k{n}(&a, &a, 2.0, &mut c)).unwrap();" for n in range(kernels)]
    start = "let (queue, a, mut c) = (Queue::new().unwrap(), Buffer::zeroed(9), Buffer::zeroed(9));"
    return "\n".join([HELPER, *items, "fn main() {", start, *launches, "}"])


def library() -> Path:
    command = ["cargo", "build", "--quiet", "--package=falx", "--message-format=json"]
    output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    artifacts = [line for line in map(json.loads, output.splitlines()) if line["reason"] == "compiler-artifact"]
    return Path(next(line for line in artifacts if line["target"]["name"] == "falx")["filenames"][0])


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build_seconds(falx: Path, source: str) -> float:
    """The least processor time, on all threads, of a first build and link with the flags of cargo's dev profile."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.rs").write_text(source)
        command = ["rustc", "--edition=2024", "-Cdebuginfo=2", "-Awarnings", f"--extern=falx={falx}"]
        command += [f"-L{falx.parent / 'deps'}", "main.rs"]
        times = []
        for run in range(RUNS):
            before = processor_seconds()
            subprocess.run([*command, f"-Cincremental=state{run}"], cwd=folder, check=True)
            times.append(processor_seconds() - before)
    return min(times)


def main() -> None:
    falx = library()
    empty = build_seconds(falx, program(1, 2))
    print("kernels  statements  ms a kernel  ms a statement")
    for kernels, length in [(100, 20), (10, 200), (1, 2000)]:
        each = (build_seconds(falx, program(kernels, length)) - empty) * 1000 / kernels
        print(f"{kernels:7}  {length:10}  {each:11.1f}  {each / length:14.2f}", flush=True)


if __name__ == "__main__":
    main()
