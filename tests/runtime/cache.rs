//! The disk cache, as separate processes see it. A process has missed if it has opened LLVM.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use falx::{Device, Result, prelude::*};
use libtest_mimic::Trial;
use tempfile::tempdir;

use crate::support::{Outcome, Scenario, compiles, scenario, trials};

pub const SCENARIOS: &[Scenario] = &[("compute", compute)];

pub fn trials() -> Vec<Trial> {
    let baseline_cpu = Device::cpu().is_ok_and(|cpu| cpu.to_string().ends_with("x86-64)"));
    let opens_llvm = !cfg!(feature = "link-llvm") && compiles();
    let most = trials![if opens_llvm =>
        each_change_to_the_source_misses_and_none_hits,
        another_llvm_misses,
        twenty_runs_store_one_entry,
        an_entry_under_another_name_misses,
        damage_is_recompiled_and_repaired,
        sixteen_processes_share_a_cache_that_is_being_cleared,
        an_unusable_folder_costs_one_warning,
        the_folder_follows_the_environment,
        the_size_cap_evicts,
        another_choice_of_widening_misses,
    ];
    most.into_iter().chain(trials![if opens_llvm && !baseline_cpu => other_cpu_features_miss]).collect()
}

/// One program, edited in one place for each variant.
macro_rules! variants {
    ($($name:ident: $body:tt $helper:tt $constant:literal $padding:ty, [$($option:tt)*] => $result:literal;)*) => {
        $(mod $name {
            use falx::prelude::*;

            const OFFSET: f32 = $constant;

            #[derive(Clone, Copy, DeviceType)]
            #[repr(C)]
            struct Scale {
                padding: $padding,
                factor: f32,
            }

            #[device]
            fn helper(x: f32) -> f32 {
                x $helper 2.0
            }

            #[kernel($($option)*)]
            fn compute(i: usize, scale: Scale, data: &mut [f32]) {
                data[i] = helper(data[i]) * scale.factor $body OFFSET;
            }

            pub fn launch(queue: &Queue, data: &mut Buffer<f32>) -> falx::Result<()> {
                queue.parallel_for(1, compute(Scale { padding: 0, factor: 10.0 }, data)).map(drop)
            }
        })*

        type Launch = fn(&Queue, &mut Buffer<f32>) -> Result<()>;
        const VARIANTS: &[(&str, Launch, f32)] = &[$((stringify!($name), $name::launch, $result)),*];
    };
}
variants! {
    plain: + + 1.0 u32, [] => 51.0;
    moved: + + 1.0 u32, [] => 51.0;
    body: - + 1.0 u32, [] => 49.0;
    helper: + * 1.0 u32, [] => 61.0;
    constant: + + 4.0 u32, [] => 54.0;
    structure: + + 1.0 u64, [] => 51.0;
    option: + + 1.0 u32, [fp = contract] => 51.0;
}

fn compute(names: &[String]) -> Result<()> {
    let queue = Queue::new()?;
    for name in names {
        let (_, launch, expected) = VARIANTS.iter().find(|(known, ..)| known == name).unwrap();
        let mut data = Buffer::from([3.0]);
        launch(&queue, &mut data)?;
        assert_eq!(data.to_vec()?, [*expected]);
    }
    print!("{}", if falx_compiler::llvm::is_open() { "miss" } else { "hit" });
    Ok(())
}

fn process(cache: &Path, variant: &str) -> Command {
    let mut command = scenario("compute");
    command.arg(variant).env("FALX_CACHE_DIR", cache).env_remove("FALX_CACHE_SIZE");
    command
}

#[track_caller]
fn assert_misses_once(command: &mut Command) {
    assert_eq!([command.succeeds(), command.succeeds()], ["miss", "hit"], "{command:?}");
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn each_change_to_the_source_misses_and_none_hits() -> Result<()> {
    let cache = tempdir().unwrap();
    for variant in ["plain", "body", "helper", "constant", "structure", "option"] {
        assert_misses_once(&mut process(cache.path(), variant));
    }
    assert_eq!(process(cache.path(), "moved").succeeds(), "hit");
    Ok(())
}

fn another_llvm_misses() -> Result<()> {
    let (cache, elsewhere) = (tempdir().unwrap(), tempdir().unwrap());
    let (llvm, other) = (falx_compiler::llvm::open().unwrap().path().unwrap(), elsewhere.path().join("libLLVM.so"));
    fs::hard_link(llvm, &other).or_else(|_| fs::copy(llvm, &other).map(drop)).unwrap();
    assert_misses_once(&mut process(cache.path(), "plain"));
    // The copy may need libraries from beside the original.
    let mut search_path: Vec<_> = std::env::var_os("LD_LIBRARY_PATH").iter().flat_map(std::env::split_paths).collect();
    search_path.extend(llvm.parent().map(Path::to_owned));
    let search_path = std::env::join_paths(search_path).unwrap();
    assert_misses_once(process(cache.path(), "plain").env("FALX_LLVM", other).env("LD_LIBRARY_PATH", search_path));
    Ok(())
}

fn other_cpu_features_miss() -> Result<()> {
    let cache = tempdir().unwrap();
    assert_misses_once(process(cache.path(), "plain").env("FALX_DEVICE", "cpu"));
    assert_misses_once(process(cache.path(), "plain").env("FALX_DEVICE", "cpu").env("FALX_CPU", "x86-64"));
    Ok(())
}

fn another_choice_of_widening_misses() -> Result<()> {
    let cache = tempdir().unwrap();
    for choice in ["always", "never"] {
        assert_misses_once(process(cache.path(), "plain").env("FALX_WIDEN", choice));
    }
    Ok(())
}

fn twenty_runs_store_one_entry() -> Result<()> {
    let cache = tempdir().unwrap();
    let misses = (0..20).filter(|_| process(cache.path(), "plain").succeeds() == "miss").count();
    assert_eq!((misses, entries(cache.path()).len()), (1, 1));
    Ok(())
}

fn an_entry_under_another_name_misses() -> Result<()> {
    let [plain, body] = ["plain", "body"].map(|variant| {
        let cache = tempdir().unwrap();
        process(cache.path(), variant).succeeds();
        cache
    });
    fs::copy(&entries(plain.path())[0], &entries(body.path())[0]).unwrap();
    assert_misses_once(&mut process(body.path(), "body"));
    Ok(())
}

fn damage_is_recompiled_and_repaired() -> Result<()> {
    let cache = tempdir().unwrap();
    process(cache.path(), "plain").succeeds();
    let entry = entries(cache.path()).remove(0);
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 0x10;
    for damaged in [&whole[..whole.len() / 2], &[], &flipped] {
        fs::write(&entry, damaged).unwrap();
        assert_misses_once(&mut process(cache.path(), "plain"));
    }
    Ok(())
}

fn sixteen_processes_share_a_cache_that_is_being_cleared() -> Result<()> {
    let root = tempdir().unwrap();
    let cache = root.path().join("cache");
    let run = || process(&cache, "plain").args(["body", "helper", "constant"]).ends_well();
    thread::scope(|scope| {
        let processes = [(); 16].map(|()| scope.spawn(run));
        while !processes.iter().all(|it| it.is_finished()) {
            _ = fs::remove_dir_all(&cache);
            thread::sleep(std::time::Duration::from_millis(2));
        }
        for (_, stderr) in processes.map(|it| it.join().unwrap()) {
            assert!(stderr.lines().count() <= 1, "{stderr}");
        }
    });
    run();
    assert_eq!(run(), ("hit".into(), String::new()));
    Ok(())
}

fn an_unusable_folder_costs_one_warning() -> Result<()> {
    let root = tempdir().unwrap();
    let [file, read_only, blocked] = ["file", "read-only", "blocked"].map(|name| root.path().join(name));
    let warnings = |command: &mut Command| {
        let (stdout, stderr) = command.arg("body").ends_well();
        assert!(stdout == "miss" && stderr.lines().all(|line| line.contains("FALX_CACHE_")), "{stdout} {stderr}");
        stderr.lines().count()
    };

    fs::write(&file, "the user's").unwrap();
    assert_eq!(warnings(&mut process(&file, "plain")), 1);
    assert_eq!(warnings(&mut process(&file.join("below"), "plain")), 1);
    assert_eq!(fs::read_to_string(&file).unwrap(), "the user's");

    // Root can write there all the same.
    fs::create_dir(&read_only).unwrap();
    fs::set_permissions(&read_only, Permissions::from_mode(0o500)).unwrap();
    assert_eq!(warnings(&mut process(&read_only, "plain")), usize::from(entries(&read_only).is_empty()));

    process(&blocked, "plain").arg("body").succeeds();
    entries(&blocked).iter().try_for_each(|entry| fs::remove_file(entry).and_then(|()| fs::create_dir(entry))).unwrap();
    assert_eq!((warnings(&mut process(&blocked, "plain")), entries(&blocked).len()), (1, 2));

    assert_eq!(warnings(process("".as_ref(), "plain").env_remove("HOME").env_remove("XDG_CACHE_HOME")), 1);
    assert_eq!(warnings(process(&root.path().join("new"), "plain").env("FALX_CACHE_SIZE", "lots")), 1);
    Ok(())
}

fn the_folder_follows_the_environment() -> Result<()> {
    let root = tempdir().unwrap();
    let mut command = process("".as_ref(), "plain");
    command.env("HOME", root.path()).env_remove("XDG_CACHE_HOME").succeeds();
    command.env("XDG_CACHE_HOME", root.path().join("xdg")).succeeds();
    assert_eq!([".cache/falx", "xdg/falx"].map(|folder| entries(&root.path().join(folder)).len()), [1, 1]);
    Ok(())
}

fn the_size_cap_evicts() -> Result<()> {
    let cache = tempdir().unwrap();
    let others = ["body", "helper", "constant", "structure", "option"];
    process(cache.path(), "plain").args(others).env("FALX_CACHE_SIZE", "20K").succeeds();
    let sizes: Vec<_> = entries(cache.path()).iter().map(|entry| entry.metadata().unwrap().len()).collect();
    assert!((1..6).contains(&sizes.len()) && sizes.iter().sum::<u64>() <= 20 << 10, "{sizes:?}");
    Ok(())
}
