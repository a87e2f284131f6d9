//! Which optimisations run, from the environment or from the program.

use std::{cell::Cell, env, sync::OnceLock};

use falx_compiler::passes::{Pass, Passes};

use crate::{Error, ErrorKind, Result};

/// Which optimisations apply to a launch, and when they compile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    pub(crate) off: Passes,
    is_eager: bool,
}

thread_local!(static APPLIED: Cell<Option<Settings>> = const { Cell::new(None) });

static OF_PROCESS: OnceLock<Settings> = OnceLock::new();

impl Settings {
    /// Every optimisation on, compiling in the background, whatever the environment says.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same with an optimisation off.
    #[must_use]
    pub fn without(self, pass: Pass) -> Self {
        Self { off: self.off.with(pass), ..self }
    }

    /// The same, but each launch is optimised at once, however small, and waits for that code. The launches after it
    /// take each other way of compiling it in turn. This is for tests.
    #[must_use]
    pub fn eager(self) -> Self {
        Self { is_eager: true, ..self }
    }

    /// Runs `work`, and gives these settings to the launches that this thread submits in it.
    pub fn apply<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Settings>);
        impl Drop for Restore {
            fn drop(&mut self) {
                APPLIED.set(self.0);
            }
        }
        let _restore = Restore(APPLIED.replace(Some(self)));
        work()
    }

    /// Whether an optimisation is on.
    #[inline]
    pub fn allows(self, pass: Pass) -> bool {
        !self.off.contains(pass)
    }

    /// Whether launches wait for their optimised code.
    #[inline]
    pub fn is_eager(self) -> bool {
        self.is_eager
    }

    /// Those of a launch that this thread submits now.
    #[inline(always)]
    pub(crate) fn current() -> Self {
        APPLIED.get().or_else(|| OF_PROCESS.get().copied()).unwrap_or_default()
    }

    /// Reads `FALX_OFF` and `FALX_JIT`. Opening a device does this.
    pub(super) fn read_environment() -> Result<()> {
        let variable = |name| env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let settings = Self::parse(&variable("FALX_OFF"), &variable("FALX_JIT"))?;
        OF_PROCESS.get_or_init(|| settings);
        Ok(())
    }

    fn parse(off: &str, timing: &str) -> Result<Self> {
        let is_eager = match timing.trim().to_lowercase().as_str() {
            "" | "background" => false,
            "eager" => true,
            _ => {
                let message = format!("FALX_JIT is `{timing}`, but must be `background` or `eager`");
                return Err(Error::new(ErrorKind::Invalid, message));
            }
        };
        let mut passes = Vec::new();
        for word in off.split(|it: char| it == ',' || it.is_whitespace()).filter(|word| !word.is_empty()) {
            let (name, before) = (word.to_lowercase().replace("specialise", "specialize"), passes.len());
            passes.extend(Pass::ALL.into_iter().filter(|pass| name == "all" || name == pass.name()));
            if passes.len() == before {
                let known = Pass::ALL.map(|pass| format!("`{pass}`")).join(", ");
                return Err(Error::new(
                    ErrorKind::Invalid,
                    format!("FALX_OFF has `{word}`, but takes {known} and `all`"),
                ));
            }
        }
        Ok(Self { off: passes.into_iter().collect(), is_eager })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_people_type_them() {
        let expected = Settings::new().without(Pass::Specialize).without(Pass::Fuse);
        for list in ["specialize,fuse", " Fuse , SPECIALISE,", "fuse specialize\r\n"] {
            assert_eq!(Settings::parse(list, "").unwrap(), expected, "{list:?}");
        }
        assert!(Pass::ALL.iter().all(|&pass| !Settings::parse("all", "").unwrap().allows(pass)));
        assert_eq!(Settings::parse("", " Eager ").unwrap(), Settings::new().eager());
    }

    #[test]
    fn an_unknown_word_is_named() {
        assert!(
            Settings::parse("fuse,fusion", "").unwrap_err().to_string().contains("`fusion`, but takes `specialize`")
        );
        assert!(Settings::parse("", "1").unwrap_err().to_string().contains("FALX_JIT is `1`"));
    }
}
