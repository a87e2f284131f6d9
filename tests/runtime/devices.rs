//! `FALX_DEVICE`.

use falx::{Device, DeviceKind, Result, prelude::*};
use libtest_mimic::Trial;

use crate::support::{Outcome, Scenario, assert_says, cuda_runs, scenario, trials};

pub const SCENARIOS: &[Scenario] = &[("device", |_| Queue::new().map(|queue| println!("{}", queue.device())))];

pub fn trials() -> Vec<Trial> {
    let anywhere = trials![
        case_and_spaces_do_not_matter,
        a_device_that_cannot_run_is_an_error,
        no_gpu_means_the_cpu,
        devices_are_listed_with_their_limits,
        a_closure_selects_a_device_or_learns_why_not,
        check_needs_neither_llvm_nor_a_cache,
        a_bad_choice_of_widening_is_an_error
    ];
    anywhere.into_iter().chain(trials![if cuda_runs() => a_gpu_is_preferred]).collect()
}

fn case_and_spaces_do_not_matter() -> Result<()> {
    let cpu = Device::cpu()?;
    assert!(cpu.kind() == DeviceKind::Cpu && cpu.to_string().starts_with(&format!("{} (cpu, x86-64", cpu.name())));
    for name in ["cpu", " CPU ", "Cpu : 0"] {
        assert_eq!(name.parse::<Device>()?, cpu);
        assert_eq!(scenario("device").env("FALX_DEVICE", name).succeeds(), format!("{cpu}\n"));
    }
    Ok(())
}

fn a_device_that_cannot_run_is_an_error() -> Result<()> {
    for (name, reason) in [
        ("gpu", "is not a device; use `cpu`, `cuda`"),
        ("cuda:x", "is not a device"),
        ("cuda:", "is not a device"),
        ("cuda:-1", "is not a device"),
        ("cpu:1", "no CPU number 1"),
        ("cuda:99", "CUDA"),
        ("HIP:99", "HIP"),
        ("check:17", "`check` has sub-groups of 16, 32 or 64 items, not 17"),
    ] {
        scenario("device")
            .env("FALX_DEVICE", name)
            .fails_with(&[&format!("Unavailable: FALX_DEVICE is `{name}`"), reason]);
    }
    Ok(())
}

fn check_needs_neither_llvm_nor_a_cache() -> Result<()> {
    for (name, shown) in [(" Check ", "(check:32)\n"), ("check:32", "(check:32)\n"), ("check:64", "(check:64)\n")] {
        assert!(scenario("device").env("FALX_DEVICE", name).succeeds().ends_with(shown));
    }
    let cache = tempfile::tempdir().unwrap();
    let mut print = scenario("print");
    print.args(["1", "1"]).env("FALX_DEVICE", "check").env("FALX_LLVM", cache.path());
    print.env("FALX_CACHE_DIR", cache.path()).env_remove("FALX_CACHE_SIZE");
    assert_eq!(print.succeeds(), "item 0\nfailed: false\n");
    assert_eq!(cache.path().read_dir().unwrap().count(), 0);
    Ok(())
}

fn a_bad_choice_of_widening_is_an_error() -> Result<()> {
    scenario("device").env("FALX_WIDEN", "yes").fails_with(&["Invalid: FALX_WIDEN is `yes`", "`always` or `never`"]);
    Ok(())
}

/// Where there is a driver, these variables hide its GPUs.
fn no_gpu_means_the_cpu() -> Result<()> {
    let hidden = [("CUDA_VISIBLE_DEVICES", "-1"), ("HIP_VISIBLE_DEVICES", "-1")];
    let choice = scenario("device").env("FALX_DEVICE", "").envs(hidden).succeeds();
    assert_eq!(choice, format!("{}\n", Device::cpu()?));
    scenario("device").env("FALX_DEVICE", "cuda").envs(hidden).fails_with(&["CUDA driver"]);
    Ok(())
}

fn devices_are_listed_with_their_limits() -> Result<()> {
    let (all, absent) = (Device::all(), Device::absent());
    assert_eq!((all.last(), Device::of_kind(DeviceKind::Cpu)?), (Some(&Device::cpu()?), vec![Device::cpu()?]));
    assert_eq!(Device::of_kind(DeviceKind::Check)?, [Device::check(32)?]);
    for &kind in DeviceKind::GPUS {
        assert_ne!(all.iter().any(|it| it.kind() == kind && it.is_gpu()), absent.iter().any(|it| it.0 == kind));
    }
    let device = Device::best()?;
    assert!(device.compute_units() >= 1 && device.max_group_shape()[2] == device.max_group_size());
    assert!(device.memory_size() > 1 << 20 && device.free_memory()? <= device.memory_size());
    Ok(())
}

fn a_closure_selects_a_device_or_learns_why_not() -> Result<()> {
    assert_eq!(Device::select(|device| Some(!device.is_gpu()))?, Device::cpu()?);
    assert_eq!(Device::select(|_| Some(()))?, Device::all()[0]);
    let error = Device::select(|device| (device.max_group_size() > 1 << 20).then_some(())).unwrap_err();
    assert_says(&error, &["ruled out each of", &Device::cpu()?.to_string()]);
    Device::absent().iter().for_each(|(_, reason)| assert_says(&error, &[reason.message()]));
    Ok(())
}

fn a_gpu_is_preferred() -> Result<()> {
    let gpu = Device::cuda(0)?;
    assert!(gpu.kind() == DeviceKind::Cuda && gpu.to_string().contains("(cuda:0, sm_"));
    assert_eq!(scenario("device").env_remove("FALX_DEVICE").succeeds(), format!("{gpu}\n"));
    Ok(())
}
