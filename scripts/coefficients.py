"""Derives every constant, polynomial and table of falx::math, and writes src/math/coefficients.rs."""

import argparse
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp

from minimax import Function, Number, Problem, fit, round_to

OUTPUT = Path(__file__).resolve().parent.parent / "src" / "math" / "coefficients.rs"
WORKING_BITS = 320
LINE_WIDTH = 120
TWO_OVER_PI_WORDS = 38


@dataclass(frozen=True)
class Format:
    """An IEEE binary format."""

    name: str
    bits: int

    def pick(self, single: int, double: int) -> int:
        """Chooses between a parameter for f32 and one for f64."""
        return single if self.name == "f32" else double

    def literal(self, value: Number) -> str:
        """The shortest Rust literal for the nearest number of this format."""
        rounded = float(round_to(value, self.bits))
        code = "f" if self.name == "f32" else "d"
        candidates = (float(f"{rounded:.{digits}e}") for digits in range(17))
        shortest = next(it for it in candidates if struct.pack(code, it) == struct.pack(code, rounded))
        return repr(shortest).replace("e+", "e").replace("e-0", "e-")


FORMATS = (Format("f32", 24), Format("f64", 53))


@dataclass(frozen=True)
class Item:
    """An associated constant in one format."""

    name: str
    doc: str
    rust_type: str
    value: str | list[str]
    note: str = ""


def scalar(form: Format, name: str, doc: str, value: Number) -> Item:
    """One rounded number."""
    return Item(name, doc, "Self", form.literal(mp.mpf(value)))


def parts(form: Format, name: str, doc: str, value: Number, count: int = 2, rounding: str = "n") -> Item:
    """A number as a sum of ever smaller ones."""
    literals = []
    for _ in range(count):
        part = round_to(value, form.bits, rounding)
        literals.append(form.literal(part))
        value -= part
    return Item(name, doc, f"[Self; {count}]", literals)


def polynomial(form: Format, name: str, doc: str, terms: tuple[int, int], problem: Problem) -> Item:
    """A fitted polynomial, with the given numbers of terms for f32 and f64."""
    coefficients, error = fit(problem, form.pick(*terms), form.bits)
    note = f"Weighted error: {float(error * 2**form.bits):.2g} * 2^-{form.bits}."
    return Item(name, doc, "&'static [Self]", [form.literal(it) for it in reversed(coefficients)], note)


def series_tail(function: Function, end: Number, head: Function, power: int) -> Problem:
    """Asks for P in `function(x) = head(x) + x^power P(x²)` up to `end`, with the least relative error."""
    return Problem(
        mp.mpf(0),
        mp.mpf(end) ** 2,
        lambda z: (function(mp.sqrt(z)) - head(mp.sqrt(z))) / mp.sqrt(z) ** power,
        lambda z: mp.sqrt(z) ** power / function(mp.sqrt(z)),
    )


def odd_tail(function: Function, end: Number) -> Problem:
    """Asks for P in `function(x) = x + x³ P(x²)`."""
    return series_tail(function, end, lambda x: x, 3)


def even_tail(function: Function, end: Number) -> Problem:
    """Asks for P in `function(x) = 1 + x² P(x²)`."""
    return series_tail(function, end, lambda _: 1, 2)


def exponentials(form: Format) -> Iterator[Item]:
    """The constants of exp.rs and hyperbolic.rs."""

    def power_tail(base: Number, end: Number) -> Problem:
        # Results above 1 have ULPs twice as large as those below.
        return Problem(-end, end, lambda r: (base**r - 1) / r, lambda r: r if r < 0 else r / 2)

    end = mp.ln2 / 2 * mp.mpf("1.0001")
    tanh_end = mp.mpf(7) / 8
    yield parts(form, "LN_2", "ln 2.", mp.ln2)
    yield parts(form, "LOG2_E", "1 / ln 2.", 1 / mp.ln2)
    yield polynomial(form, "EXP", "e^r = 1 + r P(r), for |r| ≤ ln 2 / 2.", (5, 10), power_tail(mp.e, end))
    yield polynomial(form, "EXP2", "2^r = 1 + r P(r), for |r| ≤ 1/2.", (5, 10), power_tail(2, mp.mpf(1) / 2))
    yield polynomial(form, "SINH", "sinh r = r + r³ P(r²), for |r| ≤ ln 2 / 2.", (3, 5), odd_tail(mp.sinh, end))
    yield polynomial(form, "COSH", "cosh r = 1 + r² P(r²), for |r| ≤ ln 2 / 2.", (3, 5), even_tail(mp.cosh, end))
    yield scalar(form, "TANH_END", "Where `TANH` ends.", tanh_end)
    yield polynomial(form, "TANH", "tanh x = x + x³ P(x²).", (6, 13), odd_tail(mp.tanh, tanh_end))


def logarithms(form: Format) -> Iterator[Item]:
    """The constants of log.rs and root.rs."""
    start, end = mp.sqrt(0.5) - 1, mp.sqrt(2) - 1
    ln = Problem(start, end, lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / mp.log1p(f))
    atanh = series_tail(lambda s: 2 * mp.atanh(s), end / (2 + end), lambda s: 2 * s + 2 * s**3 / 3, 5)
    inverse_cbrt = Problem(start, end, lambda f: 1 / mp.cbrt(1 + f), lambda f: mp.cbrt(1 + f))
    yield scalar(form, "FRAC_1_SQRT_2", "1 / √2.", mp.sqrt(0.5))
    yield parts(form, "LOG10_E", "1 / ln 10.", 1 / mp.ln10)
    yield parts(form, "LOG10_2", "ln 2 / ln 10, in positive parts.", mp.log10(2), rounding="d")
    yield parts(form, "TWO_THIRDS", "2/3.", mp.mpf(2) / 3)
    yield polynomial(form, "LN", "ln(1 + f) = f + f² P(f), for 1 + f from 1/√2 to √2.", (8, 19), ln)
    yield polynomial(form, "ATANH", "ln((1 + s) / (1 - s)) = 2s + 2s³/3 + s⁵ P(s²), on that range.", (3, 7), atanh)
    yield polynomial(
        form, "INVERSE_CBRT", "1 / ∛(1 + f) = P(f), on that range, to half precision.", (6, 11), inverse_cbrt
    )
    yield scalar(form, "CBRT_2", "∛2.", mp.cbrt(2))
    yield scalar(form, "FRAC_1_CBRT_2", "1 / ∛2.", 1 / mp.cbrt(2))


def trigonometry(form: Format) -> Iterator[Item]:
    """The constants of trig.rs, angle.rs and inverse_trig.rs."""
    # The quadrant comes from a rounded 2/π, so a reduced angle may pass π/4 a little.
    limit = 2 ** form.pick(17, 40)
    end = mp.pi / 4 + limit * abs(round_to(2 / mp.pi, form.bits) * mp.pi / 2 - 1)
    yield scalar(form, "FRAC_2_PI", "2/π.", 2 / mp.pi)
    yield parts(form, "FRAC_PI_2", "π/2, in positive parts.", mp.pi / 2, count=3, rounding="d")
    yield scalar(form, "HUGE_ANGLE", "The angle from which three parts of π/2 are too few.", limit)
    yield polynomial(form, "SIN", "sin r = r + r³ P(r²), for |r| ≤ π/4.", (3, 6), odd_tail(mp.sin, end))
    yield polynomial(form, "COS", "cos r = 1 + r² P(r²), for |r| ≤ π/4.", (4, 6), even_tail(mp.cos, end))
    yield polynomial(form, "TAN", "tan r = r + r³ P(r²), for |r| ≤ π/4.", (6, 13), odd_tail(mp.tan, end))
    yield polynomial(form, "ASIN", "asin x = x + x³ P(x²), for |x| ≤ 1/2.", (5, 11), odd_tail(mp.asin, 0.5))
    yield polynomial(form, "ATAN", "atan x = x + x³ P(x²), for |x| ≤ 1.", (8, 19), odd_tail(mp.atan, 1))


def error_functions(form: Format) -> Iterator[Item]:
    """The constants of erf.rs."""
    erf_end, erfc_end, centre = form.pick(4, 6), form.pick(11, 28), 3

    def scaled_erfc(t: Number) -> Number:
        x = centre * (1 + t) / (1 - t)
        return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)

    # The floor under the weight keeps the exponent's error small where erfc no longer shows in the result.
    floor = mp.ldexp(1, 4 - form.bits)
    far = Problem(mp.mpf(0), mp.mpf(erf_end - 1), lambda d: mp.log(mp.erfc(1 + d)), lambda d: mp.erfc(1 + d) + floor)
    start, end = ((x - centre) / (x + centre) for x in (mp.mpf(0.5), mp.mpf(erfc_end)))
    erfc = Problem(start, end, lambda t: scaled_erfc(t) - 1, lambda t: 1 / scaled_erfc(t))
    near = series_tail(mp.erf, 1, lambda x: x, 1)
    yield polynomial(form, "ERF_NEAR", "erf x = x + x P(x²), for |x| ≤ 1.", (7, 12), near)
    yield scalar(form, "ERF_END", "A point from which erf rounds to 1.", erf_end)
    yield polynomial(form, "ERF_FAR", "erf x = 1 - e^P(x - 1), from 1 to `ERF_END`.", (6, 16), far)
    yield scalar(form, "ERFC_END", "A point from which erfc rounds to 0.", erfc_end)
    yield scalar(form, "ERFC_CENTRE", "The c of `ERFC`.", centre)
    doc = "(1 + 2x) e^(x²) erfc x = 1 + P((x - c) / (x + c)), from 1/2 to `ERFC_END`."
    yield polynomial(form, "ERFC", doc, (9, 21), erfc)


def two_over_pi() -> list[str]:
    """The bits of 2/π in 32-bit words, after one word of zeros."""
    with mp.workprec(32 * TWO_OVER_PI_WORDS + 64):
        bits = int(mp.ldexp(2 / mp.pi, 32 * (TWO_OVER_PI_WORDS - 1)))
    return [f"0x{bits >> 32 * i & 0xFFFFFFFF:08x}" for i in reversed(range(TWO_OVER_PI_WORDS))]


def definition(indent: str, head: str, rust_type: str, value: str | list[str]) -> list[str]:
    """The lines that define a constant, with a long list wrapped."""
    start = f"{indent}{head}: {rust_type} = "
    if isinstance(value, str):
        return [f"{start}{value};"]
    start += "&[" if rust_type.startswith("&") else "["
    if len(line := f"{start}{', '.join(value)}];") <= LINE_WIDTH:
        return [line]
    per_line = (LINE_WIDTH - len(indent) - 4) // (max(map(len, value)) + 2)
    rows = [f"{indent}    {', '.join(value[i : i + per_line])}," for i in range(0, len(value), per_line)]
    return [start, *rows, f"{indent}];"]


def render() -> str:
    """The text of the Rust module."""
    groups = (exponentials, logarithms, trigonometry, error_functions)
    items = {form: [item for group in groups for item in group(form)] for form in FORMATS}
    lines = [
        "//! Generated by `scripts/coefficients.py`. Do not edit.",
        "",
        '#![expect(clippy::approx_constant, reason = "the script rounds and splits each constant itself")]',
        "",
        "/// The constants of one precision. Arrays are sums of parts; slices are polynomials, highest power first.",
        "pub trait Coefficients: Sized + 'static {",
    ]
    for item in items[FORMATS[0]]:
        lines += [f"    /// {item.doc}", f"    const {item.name}: {item.rust_type};"]
    lines.append("}")
    for form in FORMATS:
        lines += ["", "#[rustfmt::skip]", f"impl Coefficients for {form.name} {{"]
        for item in items[form]:
            lines += [f"    // {item.note}"] if item.note else []
            lines += definition("    ", f"const {item.name}", item.rust_type, item.value)
        lines.append("}")
    lines += ["", "/// The bits of 2/π, most significant first. The point follows the first word.", "#[rustfmt::skip]"]
    lines += definition("", "pub(super) const FRAC_2_PI_WORDS", "&[u32]", two_over_pi())
    return "\n".join(lines) + "\n"


def main() -> None:
    """Writes or checks the module."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the file is out of date")
    check = parser.parse_args().check
    with mp.workprec(WORKING_BITS):
        text = render()
    if not check:
        OUTPUT.write_text(text, encoding="utf-8")
    elif OUTPUT.read_text(encoding="utf-8") != text:
        sys.exit(f"{OUTPUT} is out of date: run {sys.argv[0]}")


if __name__ == "__main__":
    main()
