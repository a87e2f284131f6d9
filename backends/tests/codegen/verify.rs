//! The printer and the verifier.

use falx_compiler::ir::{Binary, Exit, Op, Scalar};

use crate::samples::float;
use crate::sketch::{Sketch, break_with, continue_with};

#[test]
fn text_is_numbered_in_order_and_omits_what_is_not_reached() {
    let mut s = Sketch::new(2);
    let (_, out) = (s.slice(Scalar::I8, false), s.slice(Scalar::F32, true));
    let _ = (s.new_value(Scalar::I8), s.new_region(), s.new_label());
    s.block(&[], |s, label| {
        let (x, half) = (s.id(1), float(s, 0.5));
        s.write(out, x, half);
        break_with(label, &[])
    });
    let expected = "\
kernel 2d, exact, 32 bytes of arguments {
  m0 = arguments, align 16
  m1 = writable buffer at 16, align 4
  block '0 {
    v0: i64 = global_id 1
    v1: i64 = load m0[24_i64]
    v2: bool = unsigned_less v0, v1
    assert v2, site0(v0, v1)
    v3: i64 = mul v0, 4_i64
    store m1[v3], 0.5_f32
    break '0()
  }
  return
}";
    assert_eq!(s.finish().to_string(), expected);
}

#[track_caller]
fn refuses(rule: &str, build: impl FnOnce(&mut Sketch)) {
    let mut s = Sketch::new(1);
    build(&mut s);
    let error = s.kernel.verify().unwrap_err().to_string();
    assert!(error.contains(rule), "{error}");
}

#[test]
fn each_broken_rule_is_named() {
    refuses("used in its scope", |s| {
        let mut inner = None;
        s.block(&[], |s, label| {
            inner = Some(s.id(0));
            break_with(label, &[])
        });
        s.with(Binary::Add, inner.unwrap(), 1);
    });
    refuses("one definition", |s| {
        let id = s.id(0);
        s.push(Op::GlobalId(0), [id][..].into());
    });
    refuses("has its types", |s| _ = s.id(1));
    refuses("has its types", |s| {
        let id = s.id(0);
        s.binary(Binary::FloatAdd, id, id);
    });
    refuses("carries the results' types", |s| _ = s.block(&[Scalar::I32], |s, label| break_with(label, &[s.id(0)])));
    refuses("aims at an enclosing loop", |s| _ = s.block(&[], |_, label| continue_with(label, &[])));
    refuses("aims at an enclosing construct", |s| {
        let label = s.new_label();
        s.exit(break_with(label, &[]));
    });
    refuses("only writable memory", |s| {
        let (input, id) = (s.slice(Scalar::I64, false), s.id(0));
        s.write(input, id, id);
    });
    refuses("words are i64", |s| {
        let word = float(s, 1.0);
        let report = s.report(&[word]);
        s.exit(Exit::Panic(report));
    });
}
