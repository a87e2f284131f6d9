//! Inlines functions.

use falx_syntax::{Body, Depth, Expr, Function, Label, Probe, Variable};
use rustc_hash::FxHashMap;

use super::control::Target;
use super::value::{Operand, Place, Value};
use super::{Flow, Lowering};
use crate::source::{Answer, Answers, Callee, Describer};

/// The deepest that calls may nest.
const MAX_CALL_DEPTH: usize = 512;

/// One instantiation of a function.
pub(super) struct Instance {
    pub function: Function,
    pub mutable_form: Option<Describer>,
    checks_overflow: bool,
    answers: FxHashMap<Probe, Answers>,
}

/// A path of calls from the kernel. It is the same in every pass.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Context(usize);

/// A call that is being inlined.
pub(super) struct Frame<'a> {
    pub instance: &'a Instance,
    pub context: Context,
    pub checks_overflow: bool,
    pub variables: FxHashMap<Variable, Place>,
    pub labels: FxHashMap<Label, Target>,
}

impl<'a> Lowering<'a> {
    pub(super) fn frame(&mut self) -> &mut Frame<'a> {
        self.frames.last_mut().expect("code is lowered inside a call")
    }

    pub(super) fn context(&self) -> Context {
        self.frames.last().map_or(Context(0), |frame| frame.context)
    }

    pub(super) fn answer(&mut self, probe: Probe) -> Answer {
        self.frame().instance.answer(probe)
    }

    pub(super) fn count(&mut self, probe: Probe) -> Flow<usize> {
        if let Answer::Count(count) = self.answer(probe) { Ok(count) } else { self.mismatch("a count") }
    }

    pub(super) fn describer(&mut self, probe: Probe) -> Flow<Describer> {
        if let Answer::Callee(describer) = self.answer(probe) { Ok(describer) } else { self.mismatch("a function") }
    }

    /// The code of a function, if it is written in Rust.
    pub(super) fn instance(&mut self, describer: Describer) -> Option<&'a Instance> {
        let Callee::Source(source) = describer() else { return None };
        Some(self.instances.entry(describer as usize).or_insert_with(|| {
            let function = Function::decode(source.tree).expect("Falx's macros and compiler are of one version");
            let mut leaves = Vec::new();
            flatten(source.answers, &mut leaves);
            let answers = function.probe_order.iter().copied().zip(leaves).collect();
            let (mutable_form, checks_overflow) = (source.mutable_form, source.checks_overflow);
            self.arena.alloc(Instance { function, mutable_form, checks_overflow, answers })
        }))
    }

    pub(super) fn takes_mutable_self(&mut self, describer: Describer) -> bool {
        self.instance(describer).is_some_and(|instance| instance.function.has_mutable_receiver)
    }

    pub(super) fn values(&mut self, expressions: &'a [Expr]) -> Flow<Vec<Value<'a>>> {
        expressions.iter().map(|expr| self.value(expr)).collect()
    }

    /// Calls the function that a probe names.
    pub(super) fn call(&mut self, probe: &'a Probe, arguments: Vec<Value<'a>>) -> Flow<Value<'a>> {
        let describer = self.describer(*probe)?;
        self.apply(describer, probe, arguments)
    }

    /// Calls a function from `site`, which is syntax that makes no other call.
    pub(super) fn apply<S>(&mut self, describer: Describer, site: &S, arguments: Vec<Value<'a>>) -> Flow<Value<'a>> {
        match describer() {
            Callee::Source(_) => self.inline(describer, site, arguments.into_iter().map(Operand::Value).collect()),
            Callee::Intrinsic(intrinsic) => self.intrinsic(intrinsic, arguments),
            Callee::Operator(operator) => self.apply_operator(operator, arguments),
            Callee::Unmarked(path) => self.refuse(format!("`{path}` cannot run on a device; put `#[device]` on it")),
        }
    }

    pub(super) fn method_call(
        &mut self,
        probe: &'a Probe,
        receiver: &'a Expr,
        arguments: &'a [Expr],
    ) -> Flow<Value<'a>> {
        let describer = self.describer(*probe)?;
        let (depth, is_mutable) = match (self.instance(describer), describer()) {
            (Some(instance), _) => (instance.depth(0), instance.function.has_mutable_receiver),
            (None, Callee::Operator(operator)) => operator.receiver(),
            (None, _) => (0, false),
        };
        let place = self.place(receiver, is_mutable)?;
        let place = self.peel(place, depth)?;
        let is_borrowed = self.depth_of_place(&place) < depth;
        let mut values = vec![if is_borrowed { Value::Reference(place) } else { self.read(&place)? }];
        values.extend(self.values(arguments)?);
        self.apply(describer, probe, values)
    }

    pub(super) fn inline<S>(&mut self, describer: Describer, site: &S, arguments: Vec<Operand<'a>>) -> Flow<Value<'a>> {
        let instance = self.instance(describer).expect("only Rust functions are inlined");
        // A reduction's own steps have no caller, and follow the kernel.
        let kernel = self.position.map(|(kernel, _)| kernel.checks_overflow);
        let inherited = self.frames.last().map(|caller| caller.checks_overflow).or(kernel);
        let checks_overflow = inherited.filter(|_| instance.function.is_library).unwrap_or(instance.checks_overflow);
        let arguments = arguments.into_iter().enumerate().map(|(index, argument)| match argument {
            Operand::Value(value @ Value::Reference(_)) => {
                self.coerce(value, instance.depth(index)).map(Operand::Value)
            }
            argument => Ok(argument),
        });
        let arguments = arguments.collect::<Flow<_>>()?;
        self.enter(instance, checks_overflow, site, FxHashMap::default(), &instance.function.body, arguments)
    }

    /// Lowers the body of a function or a closure, which starts with these variables.
    pub(super) fn enter<S>(
        &mut self,
        instance: &'a Instance,
        checks_overflow: bool,
        site: &S,
        variables: FxHashMap<Variable, Place>,
        body: &'a Body,
        arguments: Vec<Operand<'a>>,
    ) -> Flow<Value<'a>> {
        if self.frames.len() >= MAX_CALL_DEPTH {
            let name = &instance.function.name;
            return self.refuse(format!(
                "calls nest over {MAX_CALL_DEPTH} deep at `{name}`; a device cannot recurse, so use a loop"
            ));
        }
        let caller = self.context();
        let fresh = Context(self.contexts.len() + 1);
        let context = *self.contexts.entry((caller, std::ptr::from_ref(site).addr())).or_insert(fresh);
        self.frames.push(Frame { instance, context, checks_overflow, variables, labels: FxHashMap::default() });
        let outcome = std::iter::zip(&body.parameters, arguments)
            .try_for_each(|(pattern, argument)| self.bind(pattern, argument))
            .and_then(|()| self.value(&body.value));
        self.frames.pop();
        outcome
    }
}

impl Instance {
    fn answer(&self, probe: Probe) -> Answer {
        match self.answers[&probe] {
            Answers::One(answer) => answer(),
            Answers::Callee(describer) => Answer::Callee(describer),
            Answers::Depth(name) => Answer::Count(reference_depth(name())),
            Answers::Many(_) => unreachable!("the tree has been flattened"),
        }
    }

    /// How many references a parameter's type starts with.
    fn depth(&self, parameter: usize) -> usize {
        match self.function.depths[parameter] {
            Depth::Probed(probe) if let Answer::Count(depth) = self.answer(probe) => depth,
            _ => 0,
        }
    }
}

/// A generic type with no bounds shows whether it is a reference only in its name.
fn reference_depth(mut name: &str) -> usize {
    let mut depth = 0;
    while let Some(referent) = name.strip_prefix('&') {
        depth += 1;
        name = referent.trim_start_matches("'_ ").trim_start_matches("mut ");
    }
    depth
}

fn flatten(answers: Answers, leaves: &mut Vec<Answers>) {
    match answers {
        Answers::Many(trees) => trees.iter().for_each(|&tree| flatten(tree, leaves)),
        leaf => leaves.push(leaf),
    }
}
