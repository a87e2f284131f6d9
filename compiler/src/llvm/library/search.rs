//! Picks the libLLVM to use by its file name alone, so that the cache can name it without opening it.

use std::{
    env,
    fmt::Write,
    fs, io,
    ops::RangeInclusive,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use super::OpenError;

/// The major versions that work.
pub const VERSIONS: RangeInclusive<u32> = 19..=23;

const SYSTEM_FOLDERS: [&str; 5] =
    ["/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib", "/usr/local/lib64"];

/// The library that was picked.
#[derive(Debug)]
pub struct Found {
    pub path: PathBuf,
    /// What led to it.
    pub origin: &'static str,
    /// Changes whenever the file does.
    pub identity: String,
}

impl Found {
    fn new(path: &Path, origin: &'static str) -> io::Result<Self> {
        let path = path.canonicalize()?;
        let file = path.metadata()?;
        let identity = format!("{path:?} {} {}.{}", file.len(), file.mtime(), file.mtime_nsec());
        Ok(Self { path, origin, identity })
    }
}

/// `FALX_LLVM`, or else the newest usable library in the first folder that has one.
pub fn find() -> Result<&'static Found, OpenError> {
    static FOUND: OnceLock<Result<Found, String>> = OnceLock::new();
    let found = FOUND.get_or_init(|| match env::var_os("FALX_LLVM").filter(|it| !it.is_empty()).map(PathBuf::from) {
        Some(folder) if folder.is_dir() => search([(folder, "FALX_LLVM")]),
        Some(file) => Found::new(&file, "FALX_LLVM")
            .map_err(|error| format!("cannot use {} (FALX_LLVM): {error}", file.display())),
        None => search(folders()),
    });
    found.as_ref().map_err(|problem| OpenError { problem: problem.clone() })
}

/// Where to look, best first. It is lazy because the first folder nearly always has the library.
fn folders() -> impl Iterator<Item = (PathBuf, &'static str)> {
    type List = fn() -> Vec<PathBuf>;
    let places: [(List, _); 5] = [
        (|| vec![Path::new(env!("FALX_BUILD_SYSROOT")).join("lib")], "the toolchain that built this program"),
        (
            || env::current_exe().iter().filter_map(|it| it.parent()).map(Path::to_owned).collect(),
            "beside the executable",
        ),
        (rustup_folders, "a rustup toolchain"),
        (|| env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths).collect(), "LD_LIBRARY_PATH"),
        (|| SYSTEM_FOLDERS.map(PathBuf::from).into(), "the system"),
    ];
    places.into_iter().flat_map(|(list, origin)| list().into_iter().map(move |folder| (folder, origin)))
}

fn rustup_folders() -> Vec<PathBuf> {
    let home = env::var_os("RUSTUP_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".rustup")));
    let toolchains = home.and_then(|home| fs::read_dir(home.join("toolchains")).ok());
    let mut folders: Vec<_> = toolchains.into_iter().flatten().flatten().map(|it| it.path().join("lib")).collect();
    // By name, `stable` then comes before `nightly`, and both before numbered releases.
    folders.sort_by(|a, b| b.cmp(a));
    folders
}

fn search(folders: impl IntoIterator<Item = (PathBuf, &'static str)>) -> Result<Found, String> {
    let mut report = String::from("found no usable libLLVM in:");
    for (folder, origin) in folders {
        let files = fs::read_dir(&folder).into_iter().flatten().flatten();
        let mut libraries: Vec<_> =
            files.filter_map(|file| Some((major_version(file.file_name().to_str()?)?, file.path()))).collect();
        libraries.sort_by(|a, b| b.cmp(a));
        let mut usable = libraries.iter().filter(|(major, _)| VERSIONS.contains(major));
        if let Some(found) = usable.find_map(|(_, path)| Found::new(path, origin).ok()) {
            return Ok(found);
        }
        _ = write!(report, "\n  {} ({origin})", folder.display());
        libraries.retain(|(major, _)| !VERSIONS.contains(major));
        libraries.dedup_by_key(|(major, _)| *major);
        for (major, _) in libraries {
            _ = write!(report, "; LLVM {major} there is too {}", if major < *VERSIONS.start() { "old" } else { "new" });
        }
    }
    Err(report)
}

/// Reads `libLLVM.so.22.1…` and the older `libLLVM-15.so.1`. A name that ends in `.so` is a link to one of those, or a
/// linker script.
fn major_version(name: &str) -> Option<u32> {
    let rest = name.strip_prefix("libLLVM.so.").or_else(|| name.strip_prefix("libLLVM-"))?;
    let archive_or_script = [".so", ".a", ".xz"].iter().any(|end| name.ends_with(end));
    rest.split(['.', '-']).next().filter(|_| !archive_or_script)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_with(names: &[&str]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        names.iter().for_each(|name| fs::write(folder.path().join(name), name).unwrap());
        folder
    }

    #[test]
    fn takes_the_newest_usable_library_of_the_first_folder_that_has_one() {
        let old = folder_with(&["libLLVM-15.so.1"]);
        let mixed = folder_with(&["libLLVM.so.19.1", "libLLVM.so.22.1-rust", "libLLVM-23-rust.so", "libLLVM.so.24.1"]);
        let later = folder_with(&["libLLVM.so.23.1"]);
        let found = search([&old, &mixed, &later].map(|it| (it.path().to_owned(), "test"))).unwrap();
        assert!(found.path.ends_with("libLLVM.so.22.1-rust"), "{found:?}");
    }

    #[test]
    fn lists_each_folder_and_what_it_passed_over() {
        let unusable = folder_with(&["libLLVM-14.so.1", "libLLVM-14.0.6.so.1", "libLLVM.so.24.1"]);
        let report = search([(unusable.path().to_owned(), "first"), ("/absent".into(), "second")]).unwrap_err();
        let expected = format!(
            "found no usable libLLVM in:\n  {} (first); LLVM 24 there is too new; LLVM 14 there is too old\n  \
             /absent (second)",
            unusable.path().display()
        );
        assert_eq!(report, expected);
    }

    #[test]
    fn identity_follows_the_file() {
        let folder = folder_with(&["libLLVM.so.19.1"]);
        let path = folder.path().join("libLLVM.so.19.1");
        let identity = || Found::new(&path, "test").unwrap().identity;
        let before = identity();
        assert_eq!(before, identity());
        fs::write(&path, "another build").unwrap();
        assert_ne!(before, identity());
    }
}
