//! Words what the `check` device finds.

use falx_backends::driver::{AccessKind, Finding, Step};
use falx_compiler::{
    Declaration, Location, Origin, Program,
    ir::{Memory, Scope},
};

/// The message for a finding, and the step to blame for it.
pub fn explain(program: &Program, finding: Finding, first_item: [usize; 3]) -> (String, Step) {
    let describe = |step, action: &str| describe(program, step, action, first_item);
    let access = |(step, kind): (Step, AccessKind)| describe(step, &action(kind));
    match finding {
        Finding::Race { memory, offset, first, second } => {
            let (place, remedy) = (place(program, memory, offset), remedy(program, first, second));
            (format!("data race on {place}\n  {}\n  {}\n{remedy}", access(first), access(second)), second.0)
        }
        Finding::Unwritten { memory, offset, read } => {
            let message = format!(
                "read of {}, which nothing has written\n  {}\n\
                 Local memory starts with unspecified values in each group.",
                place(program, memory, offset),
                access(read)
            );
            (message, read.0)
        }
        Finding::Divergence { scope, waiting, absent, has_returned } => {
            let message = format!(
                "not all items of a {} reach the same barrier or collective operation\n  {}\n  {}",
                scope_name(scope),
                describe(waiting, "waits"),
                describe(absent, if has_returned { "has returned" } else { "waits" })
            );
            (message, waiting)
        }
    }
}

pub fn location(program: &Program, step: Step) -> Option<&Location> {
    step.site.map(|site| &program.messages[site].location)
}

/// An item as the kernel sees it, from its place in a range that starts at `first_item`.
pub fn position(program: &Program, item: [u64; 3], first_item: [usize; 3]) -> Vec<usize> {
    (program.kernel.axis(0)..3).map(|axis| first_item[axis] + item[axis] as usize).collect()
}

fn describe(program: &Program, step: Step, action: &str, first_item: [usize; 3]) -> String {
    let at = location(program, step).map(|location| format!(" at {location}")).unwrap_or_default();
    match &position(program, step.item, first_item)[..] {
        [index] => format!("item {index} {action}{at}"),
        item => format!("item {item:?} {action}{at}"),
    }
}

fn action(kind: AccessKind) -> String {
    let verb = if kind.writes() { "writes" } else { "reads" };
    match kind.scope() {
        None => format!("{verb} it"),
        Some(Scope::Device | Scope::System) => format!("{verb} it atomically"),
        Some(scope) => format!("{verb} it atomically for its {}", scope_name(scope)),
    }
}

fn scope_name(scope: Scope) -> &'static str {
    match scope {
        Scope::SubGroup => "sub-group",
        Scope::Group => "group",
        Scope::Device => "device",
        Scope::System => "system",
    }
}

fn place(program: &Program, memory: Memory, offset: u64) -> String {
    let Origin { declaration, element_size } = &program.origins[&memory];
    let whole = match declaration {
        Declaration::Argument(number) => format!("argument {number}"),
        Declaration::Local(location) => format!("the local memory declared at {location}"),
    };
    match (offset as usize / element_size, offset as usize % element_size) {
        (element, 0) => format!("element {element} of {whole}"),
        (element, byte) => format!("byte {byte} of element {element} of {whole}"),
    }
}

fn remedy(program: &Program, first: (Step, AccessKind), second: (Step, AccessKind)) -> &'static str {
    let share_a_group = |size: [u32; 3]| {
        (0..3).all(|axis| first.0.item[axis] / u64::from(size[axis]) == second.0.item[axis] / u64::from(size[axis]))
    };
    match program.kernel.group {
        _ if first.1.scope().is_some() && second.1.scope().is_some() => {
            "The scope of each atomic must hold both items."
        }
        Some(group) if share_a_group(group.size) => {
            "Nothing orders the two. Put a barrier between them, or make both atomic."
        }
        Some(_) => "The items are in different groups, which no barrier orders. Make both atomic, or use two launches.",
        None => "Nothing orders the two. Give each item elements of its own, make both atomic, or use two launches.",
    }
}
