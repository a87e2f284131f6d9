//! `falx emit`.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use clap::Args;
use falx_backends::{GENERIC, Target, TargetList};
use falx_runtime::tool::protocol::{KernelId, Listing, Orders, Record};
use serde::Serialize;

use crate::{
    lists::Targets,
    marks::{Sources, Syntax},
    output::{Format, create_folder, progress, table, unique, write_file},
    program::{Failures, Program},
};

#[derive(Args)]
#[command(mut_arg("target", |it| it.help(
    "Such as cuda:sm_90,hip:gfx942,cpu:x86-64-v3 [default: generic, which is what the JIT makes for this machine]"
)))]
pub struct Arguments {
    #[command(flatten)]
    targets: Targets,
    /// The folder for the files
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    program: Program,
}

#[derive(Serialize)]
struct Written(Vec<Files>);

#[derive(Serialize)]
struct Files {
    kernel: String,
    source: String,
    target: String,
    variant: String,
    #[serde(skip)]
    stem: PathBuf,
    files: Vec<PathBuf>,
}

pub fn run(Arguments { targets, out, program }: &Arguments, format: Format) -> Result<()> {
    let targets = targets.parse()?.unwrap_or(TargetList::DEFAULT);
    create_folder(out)?;
    let emit = targets.specific.iter().map(Target::name).collect();
    let orders = Orders { emit, watches: targets.has_generic, all_stages: true, ..Orders::default() };
    // The JIT's code is reported as it is compiled, so it must not come from the cache.
    let (mut command, cache) = (program.command(), tempfile::tempdir()?);
    if targets.has_generic {
        command.env("FALX_CACHE_DIR", cache.path());
    }
    let (mut listings, mut failures) = (Vec::new(), Failures::default());
    let (mut compiled, mut kernels, mut shown) = (HashMap::new(), HashMap::new(), HashSet::new());
    // The code of a program that fails, or is stopped, is worth reading too.
    let outcome = program.run(&mut command, &orders, |record| {
        failures.note(&record);
        let (kernel, code) = match record {
            Record::Emitted(kernel, listing) => {
                let variant = if listing.variant.is_empty() { "" } else { &format!(" ({})", listing.variant) };
                progress(format_args!("compiled `{}` for {}{variant}", kernel.name, listing.target));
                return listings.push((listing.target.clone(), kernel, listing));
            }
            Record::Compiled { code, listing, .. } => return drop(compiled.insert(code, listing)),
            Record::Ready { process, number, kernel, code, .. } => {
                (&*kernels.entry((process, number)).or_insert(kernel), code)
            }
            Record::Ran { process, number, code, .. } => (&kernels[&(process, number)], code),
            _ => return,
        };
        if let Some(listing) = compiled.get(&code).filter(|_| shown.insert((kernel.source, code))) {
            progress(format_args!("the JIT compiled `{}` for {}", kernel.name, listing.target));
            listings.push((GENERIC.to_owned(), kernel.clone(), listing.clone()));
        }
    });
    drop(cache);
    let (mut written, mut sources) = (Vec::<Files>::new(), Sources::default());
    for (target, kernel, listing) in listings {
        let folder = out.join(target.replace(':', "-"));
        let stem = unique(&file_name(&kernel, &listing), |name| written.iter().any(|it| it.stem == folder.join(name)));
        let stem = folder.join(stem);
        create_folder(&folder)?;
        let files = write(&stem, &listing, &mut sources)?;
        let source = format!("{}:{}", kernel.file, kernel.line);
        written.push(Files { kernel: kernel.name, source, target, variant: listing.variant, stem, files });
    }
    let is_empty = written.is_empty();
    if !is_empty {
        format.print(&Written(written))?;
    }
    failures.into_result()?;
    outcome?;
    ensure!(!is_empty, "`{}` launched no kernel that has code to show", program.text());
    Ok(())
}

fn file_name(kernel: &KernelId, listing: &Listing) -> String {
    let name = format!("{} {}", kernel.name, listing.variant);
    let words = name.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty());
    // A fused kernel has the names of all its parts.
    Vec::from_iter(words).join("-").chars().take(60).collect()
}

fn write(stem: &Path, listing: &Listing, sources: &mut Sources) -> Result<Vec<PathBuf>> {
    let syntax = Syntax::of_target(&listing.target);
    let texts = [
        ("falx", &listing.falx_ir, Syntax::FalxIr),
        ("generic.ll", &listing.plain_llvm_ir, Syntax::LlvmIr),
        ("optimised.ll", &listing.llvm_ir, Syntax::LlvmIr),
        (if syntax == Syntax::Ptx { "ptx" } else { "s" }, &listing.assembly, syntax),
    ];
    let texts = texts.map(|(ending, text, syntax)| (ending, sources.mark(text, syntax).into_bytes()));
    let object = (syntax == Syntax::Amdgcn).then(|| ("hsaco", listing.code_object.clone()));
    let write = |(ending, contents)| {
        let path = stem.with_added_extension(ending);
        write_file(&path, contents).map(|()| path)
    };
    texts.into_iter().chain(object).map(write).collect()
}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |it: &Files| {
            let stem = it.stem.to_string_lossy();
            let endings = it.files.iter().map(|file| file.to_string_lossy()[stem.len() + 1..].to_owned());
            vec![it.kernel.clone(), it.target.clone(), format!("{stem}.{{{}}}", Vec::from_iter(endings).join(","))]
        };
        f.write_str(&table(&["kernel", "target", "files"], self.0.iter().map(row)))
    }
}
