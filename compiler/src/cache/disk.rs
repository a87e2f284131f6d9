//! Compiled code in files.
//!
//! An entry is `<key>.kernel`: a checksum, then the code. The checksum is keyed by the key, so an entry under another's
//! name fails it. Entries appear by rename, so readers, writers and anyone who clears the folder need no locks.

use std::{
    env,
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    process,
    sync::{Once, OnceLock},
    time::{Duration, SystemTime},
};

use super::{Key, evict};

const DEFAULT_CAP: u64 = 256 << 20;

/// Eviction goes by the time of last change, which a hit renews once it is this old.
const RENEW_AFTER: Duration = Duration::from_secs(3600);

/// A folder of cache entries.
pub struct Disk {
    folder: PathBuf,
    cap: u64,
}

impl Disk {
    /// The cache that the environment names, if there is one.
    pub fn global() -> Option<&'static Self> {
        static DISK: OnceLock<Option<Disk>> = OnceLock::new();
        DISK.get_or_init(Self::from_environment).as_ref()
    }

    fn from_environment() -> Option<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let cap = variable("FALX_CACHE_SIZE").map_or(DEFAULT_CAP, |text| {
            text.to_str().and_then(parse_size).unwrap_or_else(|| {
                warn(&format!("FALX_CACHE_SIZE is {text:?}, not a size such as 500K, 64M or 2G; using the default"));
                DEFAULT_CAP
            })
        });
        if cap == 0 {
            return None;
        }
        let absolute = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let folder = variable("FALX_CACHE_DIR")
            .and_then(|folder| std::path::absolute(folder).ok())
            .or_else(|| Some(absolute("XDG_CACHE_HOME")?.join("falx")))
            .or_else(|| Some(absolute("HOME")?.join(".cache/falx")));
        if folder.is_none() {
            warn("there is no home folder for the kernel cache, so each run compiles again; set FALX_CACHE_DIR");
        }
        Some(Self { folder: folder?, cap })
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The bytes past which it drops entries.
    pub fn cap(&self) -> u64 {
        self.cap
    }

    /// Its files, the most recently used first. Any others in the folder are left out.
    pub fn entries(&self) -> io::Result<Vec<(PathBuf, fs::Metadata)>> {
        evict::entries(&self.folder)
            .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(Vec::new()) } else { Err(error) })
    }

    /// The code stored under a key, if it is there and whole.
    pub fn load(&self, key: Key) -> Option<Vec<u8>> {
        // Without O_NONBLOCK, opening a FIFO would hang.
        let mut file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(self.path(key)).ok()?;
        let metadata = file.metadata().ok()?;
        // This is code to be run, so nobody else may have been able to write it.
        // SAFETY: `geteuid` has no preconditions.
        let private = metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0;
        if !metadata.is_file() || !private {
            return None;
        }
        let (mut checksum, mut code) = ([0; blake3::OUT_LEN], Vec::new());
        file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut code)).ok()?;
        if blake3::keyed_hash(&key.0, &code) != checksum {
            return None;
        }
        if metadata.modified().ok()?.elapsed().is_ok_and(|age| age > RENEW_AFTER) {
            _ = file.set_modified(SystemTime::now());
        }
        Some(code)
    }

    /// Stores code, replacing what the key had. The first failure in a process prints a warning.
    pub fn store(&self, key: Key, code: &[u8]) {
        let mut outcome = self.publish(key, code);
        // Someone clearing the cache can take the folder or the file away at any step.
        let raced = |error: &io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists);
        for _ in 0..8 {
            if outcome.as_ref().is_err_and(raced) {
                outcome = self.publish(key, code);
            }
        }
        match outcome {
            Ok(()) => evict::after_store(&self.folder, self.cap, key, code.len() as u64),
            Err(error) => warn(&format!(
                "cannot write the kernel cache in {}: {error}; set FALX_CACHE_DIR to another folder",
                self.folder.display()
            )),
        }
    }

    /// There is no `fsync`: what a crash leaves behind fails its checksum.
    fn publish(&self, key: Key, code: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let draft = self.folder.join(format!("{key}.{}-{now}.draft", process::id()));
        let mut file = create_private(&draft)?;
        file.write_all(blake3::keyed_hash(&key.0, code).as_bytes())
            .and_then(|()| file.write_all(code))
            .and_then(|()| fs::rename(&draft, self.path(key)))
            .inspect_err(|_| _ = fs::remove_file(&draft))
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{key}.kernel"))
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
}

fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        _ => return None,
    };
    number.parse::<u64>().ok()?.checked_mul(1 << shift)
}

fn warn(text: &str) {
    static ONCE: Once = Once::new();
    // Unlike `eprintln!`, this does not panic on a closed pipe.
    ONCE.call_once(|| _ = writeln!(io::stderr(), "falx: warning: {text}"));
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn disk(cap: u64) -> (tempfile::TempDir, Disk) {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("deep/cache");
        (root, Disk { folder, cap })
    }

    #[test]
    fn every_flipped_bit_and_every_truncation_is_a_miss() {
        let ((_root, disk), key) = (disk(DEFAULT_CAP), Key::of(1));
        disk.store(key, b"code");
        assert_eq!(disk.load(key).unwrap(), b"code");
        let whole = fs::read(disk.path(key)).unwrap();
        for bit in 0..whole.len() * 8 {
            let mut flipped = whole.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            for damaged in [&flipped, &whole[..bit / 8]] {
                fs::write(disk.path(key), damaged).unwrap();
                assert_eq!(disk.load(key), None);
            }
        }
    }

    #[test]
    fn entries_are_private_and_one_that_others_could_write_is_a_miss() {
        let ((_root, disk), key) = (disk(DEFAULT_CAP), Key::of(1));
        disk.store(key, b"code");
        let mode = |path: &Path| path.metadata().unwrap().mode() & 0o777;
        assert_eq!((mode(&disk.folder), mode(&disk.path(key))), (0o700, 0o600));
        fs::set_permissions(disk.path(key), fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!(disk.load(key), None);
    }

    #[test]
    fn eviction_takes_the_least_recently_used_and_no_foreign_file() {
        let (_root, disk) = disk(4 * 4096);
        for age in 0..4 {
            disk.store(Key::of(age), b"code");
            let then = SystemTime::now() - RENEW_AFTER * (2 + age);
            File::open(disk.path(Key::of(age))).unwrap().set_modified(then).unwrap();
        }
        let foreign = disk.folder.join("notes.kernel");
        fs::write(&foreign, [0; 100_000]).unwrap();
        disk.load(Key::of(3u32)).unwrap();
        disk.store(Key::of(4u32), b"code");
        let kept: Vec<u32> = (0..5).filter(|&it| disk.path(Key::of(it)).exists()).collect();
        assert_eq!(kept, [0, 1, 3, 4]);
        assert!(foreign.exists());
    }

    #[test]
    fn many_entries_stay_near_the_cap() {
        let (_root, disk) = disk(200 * 4096);
        (0..1000).for_each(|key| disk.store(Key::of(key), b"code"));
        let count = fs::read_dir(&disk.folder).unwrap().count();
        assert!((200..260).contains(&count), "{count}");
    }

    #[test]
    fn sizes_take_units() {
        let sizes = ["0", "4096", " 64 m ", "2GiB", "", "M", "-1", "1.5G", "99999999999G"].map(parse_size);
        assert_eq!(sizes, [Some(0), Some(4096), Some(64 << 20), Some(2 << 30), None, None, None, None, None]);
    }
}
