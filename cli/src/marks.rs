//! Finds the Rust source line of each part of a listing.

use std::{collections::HashMap, env, fs, path::Path};

/// The language of a listing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    FalxIr,
    LlvmIr,
    Ptx,
    Amdgcn,
    X86,
}

impl Syntax {
    /// That of a target's assembly.
    pub fn of_target(name: &str) -> Self {
        match name.split(':').next() {
            Some("cuda") => Self::Ptx,
            Some("hip") => Self::Amdgcn,
            _ => Self::X86,
        }
    }

    pub fn comment(self) -> &'static str {
        match self {
            Self::FalxIr | Self::Ptx => "//",
            Self::LlvmIr | Self::Amdgcn => ";",
            Self::X86 => "#",
        }
    }
}

/// A source file, and a line counted from 1.
pub type Place = (String, usize);

/// Consecutive lines of a listing that come from one place.
pub struct Block<'a> {
    pub place: Option<Place>,
    pub lines: Vec<&'a str>,
}

pub fn blocks(listing: &str, syntax: Syntax) -> Vec<Block<'_>> {
    let definitions: HashMap<_, _> = match syntax {
        Syntax::FalxIr => HashMap::new(),
        Syntax::LlvmIr => listing.lines().filter_map(|line| line.strip_prefix('!')?.split_once(" = ")).collect(),
        _ => listing.lines().filter_map(|line| line.trim().strip_prefix(".file")?.trim().split_once(' ')).collect(),
    };
    let place_of = |line: &str| -> Option<Place> {
        let (file, number) = match syntax {
            Syntax::FalxIr => line.trim().strip_prefix("// ")?.rsplit_once(':').map(|(file, at)| (file.into(), at))?,
            Syntax::LlvmIr => {
                let follow = |node, field| definitions.get(number_after(node, field)?).copied();
                let location = follow(line.strip_prefix(' ')?, "!dbg !")?;
                let file = follow(follow(location, "scope: !")?, "file: !")?;
                (path_in(file, 2, 16), number_after(location, "line: ")?)
            }
            _ => {
                let mut words = line.trim().strip_prefix(".loc\t")?.split_whitespace();
                (path_in(definitions.get(words.next()?)?, 3, 8), words.next()?)
            }
        };
        // LLVM gives line 0 to what it has merged from several.
        Some((file, number.parse().ok().filter(|&number| number > 0)?))
    };
    let mut blocks = vec![Block { place: None, lines: Vec::new() }];
    for line in listing.lines() {
        let place = place_of(line);
        let is_own_mark = syntax == Syntax::FalxIr && place.is_some();
        if place.is_some() && blocks.last().is_some_and(|last| last.place != place) {
            blocks.push(Block { place, lines: Vec::new() });
        }
        blocks.last_mut().expect("there is one").lines.extend((!is_own_mark).then_some(line));
    }
    blocks
}

fn number_after<'a>(text: &'a str, field: &str) -> Option<&'a str> {
    text.split_once(field)?.1.split(|it: char| !it.is_ascii_digit()).next()
}

/// Joins the quoted parts of a path, in which LLVM escapes a byte with so many digits.
fn path_in(mut text: &str, digits: usize, radix: u32) -> String {
    let (mut parts, mut is_quoted) = (Vec::<Vec<u8>>::new(), false);
    while let Some(letter) = text.chars().next() {
        text = &text[letter.len_utf8()..];
        match (letter, parts.last_mut()) {
            ('"', _) => {
                is_quoted = !is_quoted;
                parts.extend(is_quoted.then(Vec::new));
            }
            ('\\', Some(part)) => {
                let number = text.get(..digits).and_then(|it| u8::from_str_radix(it, radix).ok());
                part.extend(number.or(text.bytes().next()));
                text = text.get(if number.is_some() { digits } else { 1 }..).unwrap_or_default();
            }
            (_, Some(part)) if is_quoted => part.extend(letter.to_string().bytes()),
            _ => {}
        }
    }
    parts.retain(|part| !part.is_empty());
    String::from_utf8_lossy(&parts.join(&b'/')).into_owned()
}

/// The source files that have been read.
#[derive(Default)]
pub struct Sources(HashMap<String, Vec<String>>);

impl Sources {
    /// A line's text, which is empty if its file is not on this machine.
    pub fn text(&mut self, (file, number): &Place) -> &str {
        let read = || fs::read_to_string(file).unwrap_or_default().lines().map(str::to_owned).collect();
        self.0.entry(file.clone()).or_insert_with(read).get(number - 1).map_or("", |line| line.trim())
    }

    /// A listing with a comment that quotes the source before each of its parts.
    pub fn mark(&mut self, listing: &str, syntax: Syntax) -> String {
        let mut marked = String::new();
        for Block { place, lines } in blocks(listing, syntax) {
            if let Some(place) = place {
                let comment = format!("{} {}  {}", syntax.comment(), short_name(&place), self.text(&place));
                // NVIDIA's assembler takes only ASCII, even in a comment.
                let is_barred = |it: char| it.is_control() || syntax == Syntax::Ptx && !it.is_ascii();
                marked += &format!("{}\n", comment.trim_end().replace(is_barred, "?"));
            }
            marked.extend(lines.into_iter().flat_map(|line| [line, "\n"]));
        }
        marked
    }
}

/// Such as `src/main.rs:5`, for a file under the working folder.
pub fn short_name((file, number): &Place) -> String {
    let (file, here) = (Path::new(file), env::current_dir().unwrap_or_default());
    format!("{}:{number}", file.strip_prefix(here).unwrap_or(file).display())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(listing: &str, syntax: Syntax) -> Vec<Place> {
        blocks(listing, syntax).into_iter().filter_map(|block| block.place).collect()
    }

    #[test]
    fn escaped_paths_are_read_in_each_syntax() {
        let expected = [("/zoë \"x\"/a.rs".to_owned(), 7)];
        let assembly = "\t.loc\t1 7 0\n\tadd\n\t.loc\t1 0 0\n\t.file\t1 \"/zo\\303\\253 \\\"x\\\"\" \"a.rs\"";
        assert_eq!(places(assembly, Syntax::X86), expected);
        let llvm = "  add, !dbg !3\n!1 = !DIFile(filename: \"/zo\\C3\\AB \\22x\\22/a.rs\", directory: \"\")\n\
            !2 = distinct !DISubprogram(scope: !1, file: !1, line: 1)\n!3 = !DILocation(line: 7, scope: !2)";
        assert_eq!(places(llvm, Syntax::LlvmIr), expected);
        assert_eq!(places("  // /zoë \"x\"/a.rs:7\n  return", Syntax::FalxIr), expected);
    }
}
