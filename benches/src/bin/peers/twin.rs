//! A workload in C, as both peers read it.

/// Kernels whose parameters are the arrays `a`, `b`, `c` and `d`, and the sizes `n` and `m`. `c` is the result, and `d`
/// is scratch of the same type.
#[derive(Clone, Copy)]
pub struct Twin<'a> {
    pub name: &'a str,
    /// The element types of `a`, `b` and `c`.
    pub types: [&'a str; 3],
    /// The first step's OpenCL C, which a few macros also make CUDA C++.
    pub body: &'a str,
    /// Its range, fastest dimension first.
    pub range: &'a [usize],
    pub group: Option<&'a [usize]>,
    /// The steps that follow it, `repeats` times over.
    pub later: &'a [Step<'a>],
    pub repeats: usize,
    pub n: usize,
    pub m: usize,
    /// The length of `d`.
    pub scratch: usize,
    pub work: Work,
}

/// One launch.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub body: &'a str,
    pub range: &'a [usize],
    pub group: Option<&'a [usize]>,
}

/// The least that any form of a workload must do.
#[derive(Clone, Copy)]
pub struct Work {
    /// Each input read once, and the result written once.
    pub bytes: usize,
    pub flops: usize,
}

impl Work {
    pub const fn bytes(bytes: usize) -> Self {
        Self { bytes, flops: 0 }
    }

    pub const fn flops(flops: usize) -> Self {
        Self { bytes: 0, flops }
    }
}

impl<'a> Twin<'a> {
    pub const OF_FLOATS: Self = Self {
        name: "",
        types: ["float"; 3],
        body: "",
        range: &[],
        group: None,
        later: &[],
        repeats: 1,
        n: 0,
        m: 0,
        scratch: 1,
        work: Work::bytes(0),
    };

    pub fn steps(&self) -> Vec<Step<'a>> {
        [&[Step { body: self.body, range: self.range, group: self.group }], self.later].concat()
    }

    /// The indices of the steps, in the order that they run.
    pub fn order(&self) -> Vec<usize> {
        std::iter::once(0).chain((0..self.repeats).flat_map(|_| 1..=self.later.len())).collect()
    }

    /// The parameters of each step, with the words that a language puts before and after a pointer.
    pub fn parameters(&self, global: &str, restrict: &str) -> String {
        let [a, b, c] = self.types;
        format!(
            "{global} const {a}* {restrict} a, {global} const {b}* {restrict} b, {global} {c}* {restrict} c, \
             {global} {c}* {restrict} d, ulong n, ulong m"
        )
    }
}
