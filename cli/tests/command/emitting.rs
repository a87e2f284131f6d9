//! `falx emit`, and line information.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::process::ExitStatusExt,
    process::Stdio,
};

use falx::{Buffer, KernelCall};
use falx_backends::{Generator, Stage, TargetList};
use falx_compiler::{ir::Group, source::Specialization};

use crate::{Desk, Outcome, sample};

crate::tests! {
    each_stage_for_each_target_quotes_the_source
    a_program_that_fails_or_is_stopped_still_shows_its_code
    lines_change_no_instruction
}

fn each_stage_for_each_target_quotes_the_source(desk: &Desk) {
    let written = desk.falx("emit --json -t cuda:sm_90, hip:gfx942 -t cpu:x86-64-v3;generic -o code -- scale").json();
    let files = written.as_array().unwrap().iter().flat_map(|it| it["files"].as_array().unwrap());
    let files = Vec::from_iter(files.map(|it| it.as_str().unwrap()));
    let read = |name: &str| String::from_utf8_lossy(&fs::read(desk.path(name)).unwrap()).into_owned();
    for name in files.iter().filter(|name| !name.ends_with(".hsaco")) {
        assert!(read(name).contains("sample.rs:11  to[i] = from[i] * 2.5;"), "{name}: {}", read(name));
    }
    let expected = [
        ("code/cuda-sm_90/scale-large.ptx", ".target sm_90\n"),
        ("code/cuda-sm_90/scale-large.ptx", ".entry falx_scale("),
        ("code/cuda-sm_90/scale-small-or-unaligned.falx", "float_mul"),
        ("code/hip-gfx942/scale-large.hsaco", "ELF"),
        ("code/hip-gfx942/scale-large.s", "s_endpgm"),
        ("code/cpu-x86-64-v3/scale.s", "vmulps"),
        ("code/generic/scale.generic.ll", "fmul"),
        ("code/generic/scale.optimised.ll", "fmul"),
    ];
    for (name, text) in expected {
        assert!(files.contains(&name) && read(name).contains(text), "{name} among {files:?}");
    }
    assert!(read(expected[0].0).is_ascii());
    desk.falx("emit -t cuda -o code -- scale").fails_with("`cuda` needs an architecture");
}

fn a_program_that_fails_or_is_stopped_still_shows_its_code(desk: &Desk) {
    desk.falx("emit -t cpu:x86-64 -o failed -- fails").fails_with("failed with exit status: 1");
    assert!(desk.path("failed/cpu-x86-64/scale.s").is_file());

    fs::create_dir(desk.path("temporary")).unwrap();
    let mut command = desk.falx("emit -o stopped -- endless");
    command.env("TMPDIR", desk.path("temporary")).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut falx = command.spawn().unwrap();
    let mut lines = BufReader::new(falx.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("launched")));
    // SAFETY: it takes no memory, and the id is still the child's.
    unsafe { libc::kill(falx.id() as libc::pid_t, libc::SIGTERM) };
    assert_eq!(falx.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert!(desk.path("stopped/generic/scale.s").is_file());
    assert_eq!(fs::read_dir(desk.path("temporary")).unwrap().count(), 0);
}

fn lines_change_no_instruction(_: &Desk) {
    fn check<I, A>(call: KernelCall<I, A>, size: Option<[u32; 3]>) {
        let source = call.into_parts().0;
        for target in "cuda:sm_90 hip:gfx942 cpu:x86-64-v3".parse::<TargetList>().unwrap().specific {
            let group = size.map(|size| Group { size, sub_group_size: target.sub_group_size() });
            let [plain, with_lines] = [false, true].map(|lines| {
                let kernel = source(Specialization { group, lines, ..Specialization::default() }).unwrap().kernel;
                let text = Generator::new(&target).text(&kernel, Stage::Assembly).unwrap();
                let text = text.replace(&kernel.entry(), "entry");
                assert_eq!(text.contains("\t.loc\t"), lines);
                let code = text.split(".amdgpu_metadata").next().unwrap().lines();
                let code = code.filter_map(|line| line.strip_prefix('\t')?.split(['#', ';']).next());
                Vec::from_iter(code.map(|line| line.trim().to_owned()).filter(|it| it.starts_with(char::is_alphabetic)))
            });
            assert!(plain.len() > 10);
            assert_eq!(plain, with_lines, "{target}");
        }
    }
    check(sample::scale(&Buffer::zeroed(0), &mut Buffer::zeroed(0)), None);
    check(sample::reverse(&mut Buffer::zeroed(0)), Some([1, 1, 64]));
    check(sample::total(&mut Buffer::zeroed(1)), Some([1, 16, 16]));
}
