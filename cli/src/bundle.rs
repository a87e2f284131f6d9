//! `falx bundle`.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt,
    fs::{self, Permissions},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use falx_backends::{GENERIC, Target, TargetList};
use falx_runtime::tool::{
    format::{Contents, Entry, VERSION},
    protocol::{Orders, Record},
};
use serde::Serialize;

use crate::{
    lists::Targets,
    output::{Format, bytes, count, prepare_file, progress, table},
    program::{Build, Failures, Program},
};

#[derive(Args)]
#[command(
    override_usage = "falx bundle [--add] --target <LIST> --out <FILE> -- <PROGRAM>...\n       falx bundle --list <FILE>",
    mut_arg("words", |words| words.required(false).required_unless_present("list")),
    mut_arg("target", |target| target
        .required_unless_present("list")
        .help("Such as cuda:sm_90,hip:gfx942,cpu:x86-64-v3. This machine need not have them"))
)]
pub struct Arguments {
    #[command(flatten)]
    targets: Targets,
    /// The bundle to write
    #[arg(short, long, value_name = "FILE", required_unless_present = "list")]
    out: Option<PathBuf>,
    /// Keep what that bundle has, to gather the kernels of several runs
    #[arg(long)]
    add: bool,
    /// Check a bundle and list its contents
    #[arg(long, value_name = "FILE", conflicts_with_all = ["target", "out", "add", "words"])]
    list: Option<PathBuf>,
    #[command(flatten)]
    program: Program,
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(skip)]
    shows_entries: bool,
    file: &'a Path,
    bytes: u64,
    format: u32,
    falx: &'a str,
    sources: &'a str,
    entries: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    kernel: &'a str,
    target: &'a str,
    variant: &'a str,
    bytes: u64,
}

pub fn run(arguments: &Arguments, format: Format) -> Result<()> {
    let file = arguments.list.as_ref().or(arguments.out.as_ref()).expect("clap asks for one of them");
    let bundle = match &arguments.targets.parse()? {
        Some(targets) => make(targets, file, arguments)?,
        None => read(file)?,
    };
    let contents = decode(&bundle, file)?;
    let rows = contents.code().map(|(Entry { kernel, target, variant, .. }, image)| Row {
        kernel,
        target,
        variant,
        bytes: image.len() as u64,
    });
    format.print(&Summary {
        shows_entries: arguments.list.is_some(),
        file,
        bytes: bundle.len() as u64,
        format: VERSION,
        falx: contents.release,
        sources: contents.sources,
        entries: rows.collect(),
    })
}

fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

fn decode<'a>(bundle: &'a [u8], file: &Path) -> Result<Contents<'a>> {
    Contents::decode(bundle).with_context(|| format!("cannot use {}", file.display()))
}

fn make(targets: &TargetList, file: &Path, Arguments { add, program, .. }: &Arguments) -> Result<Vec<u8>> {
    ensure!(
        !targets.has_generic,
        "`{GENERIC}` is compiled at run time, so a bundle cannot hold it; name architectures"
    );
    prepare_file(file)?;
    let old = if *add && file.exists() { read(file)? } else { Vec::new() };
    let old = (!old.is_empty()).then(|| decode(&old, file)).transpose()?;

    let (mut code, mut failures, mut announced) = (BTreeMap::new(), Failures::default(), HashSet::new());
    let orders = Orders { bundle: targets.specific.iter().map(Target::name).collect(), ..Orders::default() };
    let build = program.run(&mut program.command(), &orders, |record| {
        failures.note(&record);
        if let Record::Bundled(entry, image) = record {
            if announced.insert((entry.kernel.clone(), entry.target.clone())) {
                progress(format_args!("compiled `{}` for {}", entry.kernel, entry.target));
            }
            code.insert(entry, image);
        }
    })?;
    failures.into_result()?;
    ensure!(!code.is_empty(), "`{}` launched no kernel", program.text());
    if let Some(old) = old {
        ensure!(old.sources == build.sources, "{} is from another version of Falx; leave out `--add`", file.display());
        old.code().for_each(|(entry, image)| _ = code.entry(entry.clone()).or_insert_with(|| image.to_vec()));
    }
    let bundle = encode(&build, &code);
    replace(file, &bundle).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(bundle)
}

/// The same kernels give the same bytes, in whatever order they ran.
fn encode(Build { release, sources }: &Build, code: &BTreeMap<Entry, Vec<u8>>) -> Vec<u8> {
    let (mut images, mut places) = (Vec::new(), HashMap::new());
    let entries = code.iter().map(|(entry, image)| {
        let place = places.entry(image).or_insert_with(|| {
            images.push(&image[..]);
            images.len() as u32 - 1
        });
        (entry.clone(), *place)
    });
    Contents { release, sources, entries: entries.collect(), images }.encode()
}

/// A failure leaves the old file as it was.
fn replace(file: &Path, bundle: &[u8]) -> Result<()> {
    let file = file.canonicalize().or_else(|_| std::path::absolute(file))?;
    ensure!(file.is_file() || !file.exists(), "it is not a plain file");
    let folder = file.parent().context("it is in no folder")?;
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    draft.write_all(bundle)?;
    Ok(draft.persist(&file).map(drop)?)
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = Vec::from_iter(self.entries.iter().map(|it| {
            let variant = if it.variant.is_empty() { "any size" } else { it.variant };
            vec![it.kernel.into(), it.target.into(), variant.into(), bytes(it.bytes)]
        }));
        rows.dedup();
        if self.shows_entries {
            writeln!(f, "{}\n", table(&["kernel", "target", "launches", "size"], rows.clone()))?;
        }
        let distinct = |column: usize| rows.iter().map(|row| &row[column]).collect::<HashSet<_>>().len();
        let (kernels, targets) = (count(distinct(0), "kernel"), count(distinct(1), "target"));
        let Self { file, format, falx, sources, .. } = self;
        let (file, size) = (file.display(), bytes(self.bytes));
        write!(f, "{file}: {kernels} for {targets} in {size}; format {format}, Falx {falx} (sources {sources:.12})")
    }
}
