//! Finds HIP's library where ROCm's own tools look, and then where the system does.

use std::{
    env,
    error::Error,
    ffi::OsString,
    path::{Path, PathBuf},
};

use libloading::{Library, os::unix};

/// Newest first. A name without a version could be of a release whose functions differ.
const NAMES: [&str; 3] = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];

/// Opens the library, or says where it was looked for. One that is there and does not open is not passed over.
pub fn open() -> Result<Library, String> {
    // Streams and pointers that are shared with another library must be of the runtime that it has loaded.
    // SAFETY: this loads nothing, so no initialiser runs.
    let loaded = |name| unsafe { unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok();
    if let Some(library) = NAMES.into_iter().find_map(loaded) {
        return Ok(library.into());
    }
    let roots = roots(|name| env::var_os(name).filter(|value| !value.is_empty()));
    // SAFETY: the file is ROCm's or the user's own choice, and its initialisers ask nothing of their caller.
    let open =
        |path: &Path| unsafe { Library::new(path) }.map_err(|error| error.source().unwrap_or(&error).to_string());
    if let Some(path) = find(&roots) {
        return open(&path).map_err(|reason| format!("cannot open the HIP runtime {} ({reason})", path.display()));
    }
    for name in NAMES {
        match open(name.as_ref()) {
            // The loader starts with the bare name only if it found no such file.
            Err(reason) if reason.starts_with(name) => {}
            found => return found.map_err(|reason| format!("cannot open the HIP runtime {name} ({reason})")),
        }
    }
    let roots: Vec<_> = roots.iter().map(|root| root.display().to_string()).collect();
    Err(format!("there is no HIP runtime (libamdhip64.so.7, 6 or 5) under {} or on the library path", roots.join(", ")))
}

/// The folders that ROCm may be installed in, best first.
fn roots(variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let versioned = variable("ROCM_VERSION").map(|version| {
        let major_and_minor = version.to_string_lossy().split('.').take(2).collect::<Vec<_>>().join(".");
        format!("/opt/rocm/core-{major_and_minor}").into()
    });
    let chosen = variable("ROCM_PATH").into_iter().chain(versioned).map(PathBuf::from);
    chosen.chain(["/opt/rocm/core", "/opt/rocm"].map(PathBuf::from)).collect()
}

fn find(roots: &[PathBuf]) -> Option<PathBuf> {
    let folders = roots.iter().flat_map(|root| ["lib", "lib64"].map(|folder| root.join(folder)));
    folders.flat_map(|folder| NAMES.map(|name| folder.join(name))).find(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_variables_come_before_the_usual_folders() {
        assert_eq!(roots(|_| None), ["/opt/rocm/core", "/opt/rocm"].map(PathBuf::from));
        let roots = roots(|name| Some(if name == "ROCM_PATH" { "/mine" } else { "7.10.1" }.into()));
        assert_eq!(roots, ["/mine", "/opt/rocm/core-7.10", "/opt/rocm/core", "/opt/rocm"].map(PathBuf::from));
    }

    #[test]
    fn the_first_root_with_a_library_gives_its_newest() {
        let folder = tempfile::tempdir().unwrap();
        let files =
            ["a/lib/libamdhip64.so", "b/lib64/libamdhip64.so.5", "b/lib64/libamdhip64.so.6", "c/lib/libamdhip64.so.7"];
        for file in files.map(|file| folder.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, "")).unwrap();
        }
        assert_eq!(find(&["a", "b", "c"].map(|root| folder.path().join(root))), Some(folder.path().join(files[2])));
    }
}
