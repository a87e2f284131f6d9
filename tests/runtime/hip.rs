//! The HIP back end on emulated GPUs: over the mock of HIP, and over the real runtime that `FALX_TEST_ROCM` names.

use std::{env, fs, os::unix::fs::symlink, path::PathBuf, process::Command};

use falx::{Device, Result, prelude::*};
use falx_emulate::{Architecture, Machine};
use libtest_mimic::Trial;

use crate::support::{Outcome, Scenario, assert_says, increment, scenario, trials};

pub const SCENARIOS: &[Scenario] = &[("hip_limits", limits), ("hip_too_much", too_much), ("hip_absent", absent)];

pub fn trials() -> Vec<Trial> {
    // A packed binary has no mocks beside it.
    let mocked = trials![if Machine::with_mock_hip(&Architecture::ALL).is_ok() =>
        the_first_amd_gpu_that_falx_knows_is_preferred_to_the_cpu,
        an_unfit_runtime_says_why_and_leaves_the_cpu,
        rocm_5_gets_code_objects_of_version_4,
        random_work_on_two_amd_gpus_and_the_cpu_keeps_its_order,
        an_error_has_its_call_and_its_name,
        fusion_changes_no_result_on_an_amd_gpu,
    ];
    let real = trials![if real_rocm().is_some() =>
        the_real_runtime_describes_each_gpu,
        random_work_through_the_real_runtime_keeps_its_order,
        runs_become_graphs_through_the_real_runtime,
        the_real_runtime_with_no_gpu_leaves_the_cpu_and_says_why,
    ];
    mocked.into_iter().chain(real).collect()
}

fn real_rocm() -> Option<PathBuf> {
    env::var_os("FALX_TEST_ROCM").filter(|it| !it.is_empty()).map(PathBuf::from)
}

fn mock(gpus: &[&str]) -> Machine {
    Machine::with_mock_hip(gpus).unwrap()
}

fn on(machine: &Machine, name: &str) -> Command {
    let mut command = scenario(name);
    machine.host(&mut command);
    command
}

/// Has Falx choose the device, from all but NVIDIA's.
fn unforced(command: &mut Command) -> &mut Command {
    command.env_remove("FALX_DEVICE").env("CUDA_VISIBLE_DEVICES", "-1")
}

fn the_first_amd_gpu_that_falx_knows_is_preferred_to_the_cpu() -> Result<()> {
    let machine = mock(&["gfx803", "gfx1100", "gfx942"]);
    assert_eq!(unforced(&mut on(&machine, "device")).succeeds(), "Emulated GPU (hip:1, gfx1100)\n");
    assert_eq!(on(&machine, "device").env("FALX_DEVICE", "hip:2").succeeds(), "Emulated GPU (hip:2, gfx942)\n");
    on(&machine, "device").fails_with(&["HIP device 0 cannot be used: it is a gfx803, and Falx knows gfx900, "]);
    on(&machine, "device").env("FALX_DEVICE", "hip:3").fails_with(&["HIP device 3", "the runtime has 3"]);
    Ok(())
}

fn an_unfit_runtime_says_why_and_leaves_the_cpu() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let [damaged, foreign] = ["damaged", "foreign"].map(|name| folder.path().join(name));
    [&damaged, &foreign].into_iter().for_each(|root| fs::create_dir_all(root.join("lib")).unwrap());
    fs::write(damaged.join("lib/libamdhip64.so.7"), "no library").unwrap();
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let libc = maps.split_whitespace().find(|word| word.contains("/libc.so")).unwrap();
    symlink(libc, foreign.join("lib/libamdhip64.so.5")).unwrap();

    let (machine, needed) = (mock(&["gfx942"]), "ROCm 5.7 to 7");
    for ((variable, value), parts) in [
        (("MOCK_HIP_GPUS", ""), ["finds no GPU", "hipInit gave error 100, hipErrorNoDevice"]),
        (("MOCK_HIP_VERSION", "50631061"), ["the HIP runtime is version 5.6", needed]),
        (("ROCM_PATH", damaged.to_str().unwrap()), ["damaged/lib/libamdhip64.so.7", "too short"]),
        (("ROCM_PATH", foreign.to_str().unwrap()), ["lacks `hipRuntimeGetVersion`", needed]),
    ] {
        on(&machine, "device").env(variable, value).fails_with(&parts);
        assert_says(unforced(on(&machine, "device").env(variable, value)).succeeds(), &["(cpu, "]);
    }
    Ok(())
}

/// The mock of that version refuses any other.
fn rocm_5_gets_code_objects_of_version_4() -> Result<()> {
    let (machine, version) = (mock(&["gfx942", "gfx1100"]), [("MOCK_HIP_VERSION", "50731921")]);
    assert_eq!(on(&machine, "device").envs(version).succeeds(), "Emulated GPU (hip:0, gfx942-wave64-v4)\n");
    on(&machine, "model").envs(version).args(["5", "hip:0", "hip:1"]).succeeds();
    Ok(())
}

fn random_work_on_two_amd_gpus_and_the_cpu_keeps_its_order() -> Result<()> {
    on(&mock(&["gfx942", "gfx1100"]), "model").args(["6", "cpu", "hip:0", "hip:0", "hip:1"]).succeeds();
    Ok(())
}

fn fusion_changes_no_result_on_an_amd_gpu() -> Result<()> {
    let said = on(&mock(&["gfx1100"]), "sequences").args(["100", "6"]).succeeds();
    assert!(said.starts_with("6 programs agree") && !said.contains(" 0 fused"), "{said}");
    Ok(())
}

fn too_much(_: &[String]) -> Result<()> {
    Queue::new()?.parallel_for(1, increment(&mut Buffer::zeroed(2 << 30))).map(drop)
}

fn refuses_too_much(machine: &Machine) {
    let parts = ["OutOfMemory", "cannot allocate 8589934592 bytes", "hipMalloc gave error 2, hipErrorOutOfMemory"];
    on(machine, "hip_too_much").fails_with(&parts);
}

fn an_error_has_its_call_and_its_name() -> Result<()> {
    refuses_too_much(&mock(&["gfx1100"]));
    Ok(())
}

fn limits(_: &[String]) -> Result<()> {
    let gpu = Device::hip(0)?;
    let sizes = [gpu.sub_group_size(), gpu.max_group_size(), gpu.local_memory_size(), gpu.compute_units()];
    println!("{gpu} {sizes:?} {:?} {}", gpu.max_group_shape(), gpu.memory_size());
    Ok(())
}

/// The figures are those of the mock kernel driver's topology.
fn the_real_runtime_describes_each_gpu() -> Result<()> {
    for (architecture, lanes) in [(Architecture::Gfx942, 64), (Architecture::Gfx1100, 32)] {
        let machine = Machine::with_real_hip(architecture, &real_rocm().unwrap()).unwrap();
        let expected = format!("(hip:0, {architecture}) [{lanes}, 1024, 65536, 4] [1024, 1024, 1024] 4294967296\n");
        assert_eq!(on(&machine, "hip_limits").succeeds(), format!("Emulated GPU {expected}"));
        refuses_too_much(&machine);
    }
    Ok(())
}

fn random_work_through_the_real_runtime_keeps_its_order() -> Result<()> {
    let machine = Machine::with_real_hip(Architecture::Gfx1100, &real_rocm().unwrap()).unwrap();
    on(&machine, "model").args(["7", "cpu", "hip", "hip"]).succeeds();
    Ok(())
}

fn runs_become_graphs_through_the_real_runtime() -> Result<()> {
    on(&Machine::with_real_hip(Architecture::Gfx1100, &real_rocm().unwrap()).unwrap(), "graphs").succeeds();
    Ok(())
}

fn absent(_: &[String]) -> Result<()> {
    println!("{}", Device::best()?);
    Device::absent().iter().for_each(|(kind, reason)| println!("{kind}: {reason}"));
    Ok(())
}

fn the_real_runtime_with_no_gpu_leaves_the_cpu_and_says_why() -> Result<()> {
    let mut command = scenario("hip_absent");
    command.env("ROCM_PATH", real_rocm().unwrap()).env_remove("LD_PRELOAD").env("HIP_VISIBLE_DEVICES", "-1");
    let reason = "the HIP runtime finds no GPU: hip";
    assert_says(unforced(&mut command).succeeds(), &["(cpu, ", &format!("hip: {reason}"), "hipErrorNoDevice"]);
    command.env("FALX_DEVICE", "hip").fails_with(&["FALX_DEVICE is `hip`", reason]);
    Ok(())
}
