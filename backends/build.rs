//! Hashes the sources of the compiler and the back ends, for cache keys. A version number would not do, since every
//! commit between two releases has the same one.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

fn main() -> io::Result<()> {
    let mut hasher = blake3::Hasher::new();
    for root in ["DEP_FALX_COMPILER_ROOT", "CARGO_MANIFEST_DIR"] {
        let sources = PathBuf::from(env::var_os(root).expect("cargo sets it")).join("src");
        println!("cargo::rerun-if-changed={}", sources.display());
        hash(&sources, &mut hasher)?;
    }
    println!("cargo::rustc-env=FALX_SOURCE_HASH={}", hasher.finalize());
    Ok(())
}

fn hash(folder: &Path, hasher: &mut blake3::Hasher) -> io::Result<()> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash(&path, hasher)?;
        } else {
            hasher.update(blake3::hash(&fs::read(path)?).as_bytes());
        }
    }
    Ok(())
}
