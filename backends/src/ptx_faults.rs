//! Keeps PTX clear of instructions that NVIDIA's assembler gets wrong.
//!
//! It negates a 16-bit integer in a 32-bit register and does not wrap the result, so `i16::MIN` comes out as 32768
//! wherever the sign matters next (LLVM issue 160482). LLVM turns any other spelling back into that one, which leaves
//! only the text to change. Multiplying by -1 gives the same machine code with the wrap.

/// The same program without 16-bit negation, or a subtraction that the assembler could find to be one.
pub fn avoid(ptx: &[u8]) -> Vec<u8> {
    let ptx = String::from_utf8_lossy(ptx);
    let mut safe = String::with_capacity(ptx.len());
    for line in ptx.split_inclusive('\n') {
        safe += replacement(line).as_deref().unwrap_or(line);
    }
    safe.into_bytes()
}

fn replacement(line: &str) -> Option<String> {
    // The assembler ends a path at any quote, even after a backslash.
    if line.starts_with("\t.file\t") {
        return Some(line.replace(r"\\", r"\134").replace(r#"\""#, r"\042"));
    }
    let (opcode, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
    let operands: Vec<_> = operands.split(',').map(str::trim).collect();
    Some(match (opcode, &operands[..]) {
        ("neg.s16", [to, a]) => format!("\tmul.lo.s16 {to}, {a}, -1;\n"),
        ("sub.s16", [to, a, b]) => format!("\tmad.lo.s16 {to}, {b}, -1, {a};\n"),
        ("abs.s16", [to, a]) => {
            format!("\t{{ .reg .s16 negated; mul.lo.s16 negated, {a}, -1; max.s16 {to}, {a}, negated; }}\n")
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_holds_no_quote() {
        let [path, safe] = [r#""a\"b\\""#, r#""a\042b\134""#].map(|it| format!("\t.file\t1 {it}\n").into_bytes());
        assert_eq!(super::avoid(&path), safe);
    }

    #[test]
    fn only_16_bit_negations_change() {
        let ptx =
            "\tneg.s16 \t%rs2, %rs1;\n\tneg.s32 \t%r2, %r1;\n\tsub.s16 \t%rs3, 7, %rs2;\n\tabs.s16 \t%rs4, %rs3;\n}";
        let expected = "\tmul.lo.s16 %rs2, %rs1, -1;\n\tneg.s32 \t%r2, %r1;\n\tmad.lo.s16 %rs3, %rs2, -1, 7;\n\
            \t{ .reg .s16 negated; mul.lo.s16 negated, %rs3, -1; max.s16 %rs4, %rs3, negated; }\n}";
        assert_eq!(String::from_utf8(super::avoid(ptx.as_bytes())).unwrap(), expected);
    }
}
