//! Links one self-contained ELF object, for the CPU's loader and for AMD's.
//!
//! The sections are laid out in one image in which an address is an offset. Every relocation is relative, so the image
//! runs wherever it is put.

use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as Le, SymbolIndex, pod};

type Header = FileHeader64<Le>;

const R_AMDGPU_REL32: u32 = 4;
const R_AMDGPU_REL64: u32 = 5;
const R_AMDGPU_REL32_LO: u32 = 10;
const R_AMDGPU_REL32_HI: u32 = 11;

/// An object file is damaged, or needs something that this linker lacks.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot link the kernel: {0}")]
pub struct LinkError(pub(crate) String);

impl From<object::Error> for LinkError {
    fn from(error: object::Error) -> Self {
        Self(error.to_string())
    }
}

/// An object's loadable sections, in place.
pub(crate) struct Image<'a> {
    pub(crate) bytes: Vec<u8>,
    object: &'a [u8],
    header: &'a Header,
    sections: SectionTable<'a, Header>,
    symbols: SymbolTable<'a, Header>,
    /// Where each section starts, if it is placed.
    starts: Vec<Option<usize>>,
}

impl<'a> Image<'a> {
    /// Links `object`, leaving `reserved` bytes in front. `import` gives the code that stands for an undefined symbol.
    pub(crate) fn link(
        object: &'a [u8],
        reserved: usize,
        import: impl Fn(&str) -> Option<Vec<u8>>,
    ) -> Result<Self, LinkError> {
        let header = Header::parse(object)?;
        let sections = header.sections(Le, object)?;
        let symbols = sections.symbols(Le, object, elf::SHT_SYMTAB)?;
        let starts = vec![None; sections.len()];
        let mut image = Self { bytes: vec![0; reserved], object, header, sections, symbols, starts };
        image.place(is_loaded)?;
        let mut addresses = Vec::new();
        for (index, symbol) in symbols.enumerate() {
            addresses.push(if index.0 > 0 && symbol.st_shndx(Le) == elf::SHN_UNDEF {
                let name = String::from_utf8_lossy(symbols.symbol_name(Le, symbol)?);
                let code = import(&name).ok_or_else(|| LinkError(format!("it calls `{name}`, which is unknown")))?;
                image.append(&code, 16) as u64
            } else {
                image.address(index)?
            });
        }
        image.relocate(&addresses)?;
        Ok(image)
    }

    /// The address of the symbol with this name.
    pub(crate) fn find(&self, name: &str) -> Result<usize, LinkError> {
        let found =
            self.symbols.enumerate().find(|(_, symbol)| self.symbols.symbol_name(Le, symbol) == Ok(name.as_bytes()));
        Ok(self.address(found.ok_or_else(|| LinkError(format!("it has no `{name}`")))?.0)? as usize)
    }

    fn append(&mut self, bytes: &[u8], align: usize) -> usize {
        let start = self.bytes.len().next_multiple_of(align.max(1));
        self.bytes.resize(start, 0);
        self.bytes.extend_from_slice(bytes);
        start
    }

    fn place(&mut self, wanted: impl Fn(&SectionHeader64<Le>) -> bool) -> Result<(), LinkError> {
        for (index, section) in self.sections.clone().enumerate().skip(1).filter(|(_, section)| wanted(section)) {
            let start = self.append(section.data(Le, self.object)?, section.sh_addralign(Le) as usize);
            self.bytes.resize(start + section.sh_size(Le) as usize, 0);
            self.starts[index.0] = Some(start);
        }
        Ok(())
    }

    fn address(&self, index: SymbolIndex) -> Result<u64, LinkError> {
        let symbol = &self.symbols.symbols()[index.0];
        let section = self.symbols.symbol_section(Le, symbol, index)?;
        let start = section.and_then(|section| *self.starts.get(section.0)?).unwrap_or(0);
        Ok(symbol.st_value(Le) + start as u64)
    }

    fn relocate(&mut self, addresses: &[u64]) -> Result<(), LinkError> {
        let damaged = || LinkError("a relocation is out of range".into());
        let is_x86 = self.header.e_machine(Le) == elf::EM_X86_64;
        for section in self.sections.iter() {
            let Some((relocations, _)) = section.rela(Le, self.object)? else { continue };
            let Some(&Some(start)) = self.starts.get(section.sh_info(Le) as usize) else { continue };
            for relocation in relocations {
                let place = start + relocation.r_offset(Le) as usize;
                let target = addresses.get(relocation.r_sym(Le, false) as usize).ok_or_else(damaged)?;
                let distance = (*target as i64 + relocation.r_addend(Le) - place as i64).to_le_bytes();
                let kind = relocation.r_type(Le, false);
                let field = match (is_x86, kind.0) {
                    (true, _) if kind == elf::R_X86_64_PC32 || kind == elf::R_X86_64_PLT32 => &distance[..4],
                    (false, R_AMDGPU_REL32 | R_AMDGPU_REL32_LO) => &distance[..4],
                    (false, R_AMDGPU_REL32_HI) => &distance[4..],
                    (false, R_AMDGPU_REL64) => &distance[..],
                    (_, kind) => return Err(LinkError(format!("it has a relocation of type {kind}"))),
                };
                self.bytes.get_mut(place..place + field.len()).ok_or_else(damaged)?.copy_from_slice(field);
            }
        }
        Ok(())
    }
}

fn is_loaded(section: &SectionHeader64<Le>) -> bool {
    section.sh_flags(Le).0 & elf::SHF_ALLOC.0 != 0
}

/// Makes the shared object that AMD's runtime loads: one segment, the metadata note, and dynamic symbols.
pub(crate) fn link_code_object(object: &[u8]) -> Result<Vec<u8>, LinkError> {
    const SEGMENTS: usize = 2;
    let mut image = Image::link(object, size_of::<Header>() + SEGMENTS * size_of::<ProgramHeader64<Le>>(), |_| None)?;
    let loaded = image.bytes.len() as u64;
    let mut symbols: Vec<Sym64<Le>> = image.symbols.symbols().to_vec();
    for (index, symbol) in symbols.iter_mut().enumerate() {
        symbol.st_value.set(Le, image.address(SymbolIndex(index))?);
    }
    image.place(|section| section.sh_type(Le) == elf::SHT_STRTAB)?;
    image.starts[image.symbols.section().0] = Some(image.append(pod::bytes_of_slice(&symbols), 8));

    let mut sections: Vec<_> = image.sections.iter().copied().collect();
    for (section, start) in sections.iter_mut().zip(&image.starts).skip(1) {
        section.sh_offset.set(Le, start.unwrap_or(0) as u64);
        if is_loaded(section) {
            section.sh_addr = section.sh_offset;
        } else if start.is_none() {
            // It stays so that the others keep their numbers, and as PROGBITS because a second NULL crashes the loader.
            section.sh_type.set(Le, elf::SHT_PROGBITS);
            section.sh_flags.set(Le, Default::default());
            section.sh_size.set(Le, 0);
            (section.sh_link, section.sh_info) = Default::default();
        }
    }
    let mut dynamic_symbols = sections[image.symbols.section().0];
    dynamic_symbols.sh_type.set(Le, elf::SHT_DYNSYM);
    sections.push(dynamic_symbols);

    let note = sections.iter().find(|section| section.sh_type(Le) == elf::SHT_NOTE);
    let note = note.ok_or_else(|| LinkError("it has no metadata".into()))?;
    let segments: [_; SEGMENTS] = [
        segment(elf::PT_LOAD, elf::PF_R | elf::PF_X, 0, loaded, 4096),
        segment(elf::PT_NOTE, elf::PF_R, note.sh_offset(Le), note.sh_size(Le), 4),
    ];
    let mut header = *image.header;
    header.e_type.set(Le, elf::ET_DYN);
    header.e_phoff.set(Le, size_of::<Header>() as u64);
    header.e_phentsize.set(Le, size_of::<ProgramHeader64<Le>>() as u16);
    header.e_phnum.set(Le, SEGMENTS as u16);
    header.e_shoff.set(Le, image.append(pod::bytes_of_slice(&sections), 8) as u64);
    header.e_shnum.set(Le, sections.len() as u16);
    let front = [pod::bytes_of(&header), pod::bytes_of_slice(&segments)].concat();
    image.bytes[..front.len()].copy_from_slice(&front);
    Ok(image.bytes)
}

fn segment(kind: elf::ProgramType, flags: elf::ProgramFlags, start: u64, size: u64, align: u64) -> ProgramHeader64<Le> {
    ProgramHeader64 {
        p_type: kind.into(),
        p_flags: flags.into(),
        p_offset: start.into(),
        p_vaddr: start.into(),
        p_paddr: start.into(),
        p_filesz: size.into(),
        p_memsz: size.into(),
        p_align: align.into(),
    }
}
