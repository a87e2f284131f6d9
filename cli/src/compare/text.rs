//! The comparison in a terminal.

use std::fmt;

use super::report::{COLUMNS, Report, SetupSummary};
use crate::output::{seconds, table};

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for kernel in &self.kernels {
            writeln!(f, "{} ({}:{})", kernel.name, kernel.file, kernel.line)?;
            let rows = table(&COLUMNS, kernel.rows.iter().map(|row| self.cells(row).into()));
            rows.lines().try_for_each(|line| writeln!(f, "  {line}"))?;
            for row in kernel.rows.iter().filter(|row| self.setups[row.setup].target == falx_backends::GENERIC) {
                for note in row.notes.iter().filter(|note| note.is_done) {
                    writeln!(f, "  JIT on {}: {}", self.setups[row.setup].device, note.text)?;
                }
            }
            writeln!(f)?;
        }
        let total = |it: &SetupSummary| {
            let time = it.failure.map_or_else(|| seconds(it.kernel_seconds), str::to_owned);
            vec![it.device.clone(), it.device_name.into(), it.target.into(), time, seconds(it.compile_seconds)]
        };
        let header = ["device", "name", "target", "all launches", "all compiles"];
        write!(f, "{}\n\n{}", table(&header, self.setups.iter().map(total)), self.verdict())
    }
}
