//! The macros and the docs each list the library's methods. This keeps the lists whole.

macro_rules! sources {
    ($($path:literal)*) => {
        [$(include_str!(concat!("../src/", $path, ".rs"))),*]
    };
}

/// The methods of a file's traits whose names end in `Methods`.
fn methods(source: &str) -> Vec<&str> {
    let traits = source.split("\npub trait ").skip(1).filter_map(|rest| Some(rest.split_once("\n}\n")?.0));
    let listed = traits.filter(|it| it.split(['<', ':', ' ']).next().is_some_and(|name| name.ends_with("Methods")));
    let names: Vec<_> =
        listed.flat_map(|it| it.split("fn ").skip(1)).flat_map(|it| it.split(['(', '<']).next()).collect();
    assert!(!names.is_empty());
    names
}

#[test]
fn the_macros_know_each_inherent_method_of_numbers_and_slices() {
    let names = include_str!("../macros/src/names.rs");
    let [floats, integers, by_sign] = sources!("library/float" "library/integer" "library/signedness");
    let (signed, unsigned) = by_sign.split_once("impl<T: Unsigned>").unwrap();
    let sequences = &sources!("library/slice" "library/sort").concat()[..];
    let lists =
        [("FLOAT", floats), ("INTEGER", integers), ("SIGNED", signed), ("UNSIGNED", unsigned), ("SEQUENCE", sequences)];
    for (list, source) in lists {
        let text = names.split_once(&format!("const {list}_METHODS")).unwrap().1.split('"').nth(1).unwrap();
        let mut listed: Vec<_> = text.split_whitespace().filter(|it| *it != "\\").collect();
        let mut defined = methods(source);
        listed.sort_unstable();
        defined.sort_unstable();
        assert_eq!(listed, defined);
    }
}

#[test]
fn the_language_page_names_each_method() {
    let page = include_str!("../docs/language.md");
    let sources = sources!(
        "library/compare" "library/float" "library/foreign/complex" "library/foreign/half" "library/integer"
        "library/iter/range" "library/iter/sequences" "library/iter/stateful" "library/option" "library/signedness" "library/slice" "library/sort"
    );
    let missing: Vec<_> =
        sources.into_iter().flat_map(methods).filter(|it| !page.contains(&format!("`{it}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
