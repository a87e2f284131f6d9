//! The files in which AMD's kernel driver describes a machine with one CPU and one GPU.

use std::{fs, io, path::Path};

use crate::Architecture;

pub fn write(folder: &Path, architecture: Architecture) -> io::Result<()> {
    let lanes = architecture.wave_size();
    let (version, device) = match architecture {
        Architecture::Gfx942 => (90_402, 0x74a1),
        Architecture::Gfx1100 => (110_000, 0x744c),
    };
    let counts = "mem_banks_count 1, io_links_count 1, p2p_links_count 0";
    let gpu = format!(
        "cpu_cores_count 0, simd_count 16, {counts}, caches_count 1, simd_id_base 4096, max_waves_per_simd 8, \
         lds_size_in_kb 64, wave_front_size {lanes}, array_count 2, simd_arrays_per_engine 1, cu_per_simd_array 4, \
         simd_per_cu {}, max_slots_scratch_cu 32, gfx_target_version {version}, vendor_id 4098, device_id {device}, \
         location_id 768, drm_render_minor 128, num_sdma_engines 0, num_cp_queues 8, max_engine_clk_fcompute 2000, \
         fw_version 2400, capability 671588992, num_xcc 1",
        lanes / 16
    );
    let memory =
        |heap, size: u64| format!("heap_type {heap}, size_in_bytes {size}, flags 0, width 64, mem_clk_max 1000");
    let link = |from, to| format!("type 2, node_from {from}, node_to {to}, weight 20, flags 1");
    let files = [
        ("generation_id", "1".into()),
        ("system_properties", "platform_oem 0, platform_id 0, platform_rev 0".into()),
        ("nodes/0/gpu_id", "0".into()),
        (
            "nodes/0/properties",
            format!("cpu_cores_count 1, simd_count 0, {counts}, caches_count 0, cpu_core_id_base 0"),
        ),
        ("nodes/0/mem_banks/0/properties", memory(0, 8 << 30)),
        ("nodes/0/io_links/0/properties", link(0, 1)),
        ("nodes/1/gpu_id", "1".into()),
        ("nodes/1/properties", gpu),
        ("nodes/1/mem_banks/0/properties", memory(1, 4 << 30)),
        ("nodes/1/io_links/0/properties", link(1, 0)),
        ("nodes/1/caches/0/properties", "processor_id_low 4096, level 1, size 16, cache_line_size 64, type 9".into()),
    ];
    fs::create_dir_all(folder.join("nodes/0/caches"))?;
    files.into_iter().try_for_each(|(name, lines)| {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().expect("it is in the folder"))?;
        fs::write(path, lines.replace(", ", "\n") + "\n")
    })
}
