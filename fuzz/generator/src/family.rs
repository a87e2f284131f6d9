//! The types, constants and functions that neighbouring seeds share, to save rustc's time.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::choose_type::primitives;
use crate::patterns::Binding;
use crate::rules::{Rule, fixed_rules};
use crate::scope::{Access, Home, Variable};
use crate::types::{Form, PARAMETER, Ty};
use crate::writer::Writer;

const DERIVES: &str = "#[device]\n#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, DeviceType)]";

/// Generic arithmetic must be in the crate that instantiates it, since rustc may take the overflow mode of either.
const PREAMBLE: &str = "use falx_fuzz::support::*;
#[device]
fn dot<T, const N: usize>(a: [T; N], b: [T; N]) -> T
where T: Copy + Default + std::ops::Add<Output = T> + std::ops::Mul<Output = T> {
    a.into_iter().zip(b).fold(T::default(), |sum, (a, b)| sum + a * b)
}
";

/// The fields of `Input` besides its three values of each primitive.
const OTHER_INPUTS: [(&str, &str); 5] = [
    ("f16", "[f16; 3]"),
    ("bf16", "[bf16; 3]"),
    ("long", "[u16; 35]"),
    ("option", "Option<char>"),
    ("results", "[Result<(u8, i64), f32>; 2]"),
];

pub struct Family {
    pub checks_overflow: bool,
    pub rules: Vec<Rc<Rule>>,
    pub definitions: BTreeMap<String, Vec<Form>>,
    /// Inputs and constants.
    pub lasting: Vec<Variable>,
    pub source: String,
    random: fastrand::Rng,
}

impl Family {
    pub fn new(seed: u64, checks_overflow: bool) -> Self {
        let primitives = primitives().into_iter().map(|ty| (ty.to_string(), Ty::array(ty, 3)));
        let inputs = primitives.chain(OTHER_INPUTS.map(|(name, ty)| (name.to_owned(), Ty::parse(ty))));
        let mut family = Self {
            checks_overflow,
            rules: fixed_rules(),
            definitions: BTreeMap::new(),
            lasting: inputs.map(|(name, ty)| lasting(format!("input.{name}"), ty)).collect(),
            source: PREAMBLE.to_owned(),
            random: fastrand::Rng::with_seed(!seed),
        };
        family.add_plain_enum("Level");
        family.add_type("Inner", 1);
        family.add_type("Choice", 3);
        family.add_type("Outer", 1);
        (0..3).for_each(|index| family.add_constant(format!("TABLE{index}")));
        for owner in ["Inner", "Choice", "Outer"] {
            family.add_operator(owner);
            family.add_method(owner);
        }
        family.add_trait();
        family.add_generic_function();
        (0..2).for_each(|index| family.add_function(&format!("helper{index}")));
        family
    }

    /// The variants of an enum, the one form of a struct, and else nothing.
    pub fn forms(&self, ty: &Ty) -> Vec<Form> {
        let form = |path: &str, fields: &[Ty]| Form { path: path.into(), fields: fields.to_vec(), has_names: false };
        match ty.name() {
            "Option" => vec![form("Some", &ty.parts), form("None", &[])],
            "Result" => vec![form("Ok", &ty.parts[..1]), form("Err", &ty.parts[1..])],
            name => self.definitions.get(name).cloned().unwrap_or_default(),
        }
    }

    fn writer(&mut self) -> Writer<'_> {
        let seed = self.random.u64(..);
        Writer::new(self, seed)
    }

    fn add(&mut self, source: &str, rules: &[String]) {
        self.source += source;
        self.source.push('\n');
        self.rules.extend(rules.iter().map(|rule| Rule::parse(rule)));
    }

    fn add_plain_enum(&mut self, name: &str) {
        let (first, step) = (self.random.i16(-300..300), self.random.i16(1..300));
        let variants = format!("V0 = {}, V1 = {first}, V2", first + step + 1);
        let observe = "fn digest(self) -> u64 { self as u64 }";
        let source =
            format!("{DERIVES}\npub enum {name} {{ {variants} }}\n#[device]\nimpl Observe for {name} {{ {observe} }}");
        self.add(&source, &[format!("I = `{name}` as `type I`")]);
        let form = |index| Form { path: format!("{name}::V{index}"), fields: Vec::new(), has_names: false };
        self.definitions.insert(name.to_owned(), (0..3).map(form).collect());
    }

    /// A struct if it has one form, and else an enum.
    fn add_type(&mut self, name: &str, count: usize) {
        let mut writer = self.writer();
        let mut form = |index| {
            let (path, least) = if count == 1 { (name.to_owned(), 1) } else { (format!("{name}::V{index}"), 0) };
            let fields: Vec<_> = (0..writer.random.usize(least..4)).map(|_| writer.type_for('D')).collect();
            Form { path, has_names: !fields.is_empty() && writer.random.bool(), fields }
        };
        let forms: Vec<_> = (0..count).map(&mut form).collect();
        let each = |text: &dyn Fn(&Form) -> String| forms.iter().map(text).collect::<Vec<_>>();
        let holes = |form: &Form, hole: &str| form.with(form.fields.iter().map(|ty| format!("`{hole} {ty}`")));

        let declared = each(&|form| form.with(form.fields.iter().map(Ty::to_string))).join(", ");
        let definition = match &forms[..] {
            [form] => format!("pub struct {declared}{}", if form.has_names { "" } else { ";" }),
            _ => format!("pub enum {name} {{ {} }}", declared.replace(&format!("{name}::"), "")),
        };
        let digests = each(&|form| {
            let names: Vec<_> = (0..form.fields.len()).map(|at| format!("x{at}")).collect();
            let tag = form.path.bytes().last().unwrap_or_default();
            format!("{} => ({tag}u8, {}).digest(),", form.with(names.clone()), names.join(", "))
        });
        let observe = format!("fn digest(self) -> u64 {{ match self {{ {} }} }}", digests.concat());
        let arms = each(&|form| format!("{} `scope`=> {{`block R`}}`unscope`¶", holes(form, "parts")));
        let mut rules = each(&|form| format!("4x {name} = {}", holes(form, "bare")));
        rules.push(format!("3x R = match `{name}` {{¶{}}}", arms.concat()));
        if let [form] = &forms[..] {
            rules.push(format!("2x {name} = {name} {{ {}: `bare {}`, ..`{name}` }}", form.member(0), form.fields[0]));
        }
        self.add(&format!("{DERIVES}\n{definition}\n#[device]\nimpl Observe for {name} {{ {observe} }}"), &rules);
        self.definitions.insert(name.to_owned(), forms);
    }

    fn add_constant(&mut self, name: String) {
        let mut writer = self.writer();
        let (element, length) = (writer.type_for('T'), writer.pick(&[2, 5, 34]));
        let elements: Vec<_> = (0..length).map(|_| writer.literal(&element)).collect();
        let (keyword, ty) = (writer.pick(&["const", "const", "static"]), Ty::array(element, length));
        self.add(&format!("{keyword} {name}: {ty} = [{}];", elements.join(", ")), &[]);
        self.lasting.push(lasting(name, ty));
    }

    fn add_operator(&mut self, owner: &str) {
        let mut writer = self.writer();
        let (name, symbol) = writer.pick(&[("Add", "+"), ("Sub", "-"), ("Mul", "*"), ("BitXor", "^"), ("Shl", "<<")]);
        let (method, right, this) = (name.to_lowercase(), writer.type_for('T'), Ty::named(owner));
        writer.result = this.clone();
        let parameters = vec![local("self", this, Access::Write), local("right", right.clone(), Access::Read)];
        let body = writer.body(parameters, 1, 3);
        let source = format!(
            "#[device]\nimpl std::ops::{name}<{right}> for {owner} {{\ntype Output = Self;\n\
             fn {method}(mut self, right: {right}) -> Self {{\nlet input = &FIXED_INPUT;{body}}}\n}}\n\
             #[device]\nimpl std::ops::{name}Assign<{right}> for {owner} {{\n\
             fn {method}_assign(&mut self, right: {right}) {{ *self = *self {symbol} right; }}\n}}"
        );
        let rules = [
            format!("4x {owner} = `{owner}` {symbol} `{right}`"),
            format!("Statement = `place {owner}` {symbol}= `{right}`;"),
        ];
        self.add(&source, &rules);
    }

    fn add_method(&mut self, owner: &str) {
        let mut writer = self.writer();
        let (receiver, path, access, hole) = writer.pick(&[
            ("mut self", "self", Access::Write, ""),
            ("&self", "(*self)", Access::Read, "held "),
            ("&mut self", "(*self)", Access::Write, "place "),
        ]);
        writer.result = writer.type_for('T');
        let this = Variable { home: Home::Borrowed, ..local(path, Ty::named(owner), access) };
        let (result, body) = (writer.result.clone(), writer.body(vec![this], 2, 3));
        let source =
            format!("#[device]\nimpl {owner} {{\nfn method({receiver}, input: &Input) -> {result} {{{body}}}\n}}");
        self.add(&source, &[format!("3x {result} = `{hole}{owner}`.method(input)")]);
    }

    fn add_trait(&mut self) {
        for owner in ["Inner", "Choice"] {
            let mut writer = self.writer();
            writer.result = writer.type_for('T');
            let (part, weight) = (writer.result.clone(), writer.literal(&Ty::named("u32")));
            let body = writer.body(vec![local("self", Ty::named(owner), Access::Read)], 0, 6);
            let own_score = writer.pick(&["", "fn score(self, _: &Input) -> u64 { self.digest() }\n"]);
            let source = format!(
                "#[device]\nimpl Measure for {owner} {{\ntype Part = {part};\nconst WEIGHT: u32 = {weight};\n\
                 fn part(self, input: &Input) -> Self::Part {{{body}}}\n{own_score}}}"
            );
            let rules = [
                format!("2x {part} = «`{owner}`.part(|Measure::part(`{owner}`, |part_of(`{owner}`, »input)"),
                format!("u64 = «`{owner}`.score(|<{owner} as Measure>::score(`{owner}`, »input)"),
                format!("u32 = {owner}::WEIGHT"),
            ];
            self.add(&source, &rules);
        }
    }

    fn add_generic_function(&mut self) {
        let item = Ty::named(PARAMETER);
        let plain = self.rules.len();
        self.add(
            "",
            &[
                format!("12x {item} = step(`{item}`)"),
                format!("8x {item} = items[`usize` % COUNT]"),
                "4x usize = COUNT".to_owned(),
            ],
        );
        let mut writer = self.writer();
        writer.types.extend([item.clone(), item.clone(), Ty::parse("Option<Item>"), Ty::array(item.clone(), 2)]);
        writer.result = item.clone();
        let body = writer.body(vec![local("first", item, Access::Write)], 3, 4);
        self.rules.truncate(plain);
        let source = format!(
            "#[device]\nfn generic<Item, const COUNT: usize>(input: &Input, mut first: Item, items: [Item; COUNT], \
             step: impl Fn(Item) -> Item + Copy) -> Item\nwhere Item: Observe + Default + PartialOrd + std::fmt::Debug {{{body}}}"
        );
        self.add(&source, &["P = generic(input, `P`, `[P; «1|3|33»]`, `fn P, P`)".to_owned()]);
    }

    fn add_function(&mut self, name: &str) {
        let mut writer = self.writer();
        let (value, changed, mut parameters) = (writer.type_for('R'), writer.type_for('T'), Vec::new());
        writer.result = writer.type_for('R');
        let value_name = writer.bind(&value, Binding::Value, &mut parameters);
        let changed_name = writer.bind(&changed, Binding::Reference("", Access::Write), &mut parameters);
        let (result, body) = (writer.result.clone(), writer.body(parameters, 3, 4));
        let [value_type, result_type] = [&value, &result].map(|ty| ty.to_string().replace('&', "&'a "));
        let source = format!(
            "#[device]\nfn {name}<'a>(input: &'a Input, {value_name}: {value_type}, {changed_name}: &mut {changed}) \
             -> {result_type} {{{body}}}"
        );
        let call = format!("{name}(input, `bare {value}`, &mut «`place {changed}`|{{ `{changed}` }}»)");
        self.add(&source, &[format!("3x {result} = {call}"), format!("2x Let = let `name {result}` = {call};`scope`")]);
    }
}

pub fn local(path: &str, ty: Ty, access: Access) -> Variable {
    Variable { path: path.to_owned(), ty, access, home: Home::Local }
}

fn lasting(path: String, ty: Ty) -> Variable {
    Variable { path, ty, access: Access::Read, home: Home::Lasting }
}
