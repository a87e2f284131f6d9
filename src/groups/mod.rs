//! SYCL's work-group model: items that share local memory, wait for each other, and compute together.

mod collectives;
mod item;
pub mod operators;
pub(crate) mod reduction;

pub use collectives::{Group, SubGroup};
pub use item::NdItem;
pub use reduction::Reducer;

/// What lowering supplies. On the host there is no item to call these for.
mod raw {
    use falx_compiler::ir::Scope;
    use falx_compiler::source::{Callee, GroupIntrinsic, Intrinsic, LocalType, Position};

    use crate::{DeviceType, device};

    macro_rules! built_in {
        ($callee:expr) => {{
            let _: Callee = $callee;
            unreachable!("work-groups exist only on a device")
        }};
    }

    macro_rules! intrinsics {
        ($(fn $name:ident[$($generics:tt)*]($($argument:ident: $ty:ty),*) -> $result:ty = $intrinsic:expr;)*) => {$(
            #[device(library)]
            pub fn $name<$($generics)*>($($argument: $ty),*) -> $result {
                built_in!(Callee::Intrinsic(Intrinsic::Group($intrinsic)))
            }
        )*};
    }
    intrinsics! {
        fn global_ids[const D: usize]() -> [usize; D] = GroupIntrinsic::Positions(Position::GlobalId);
        fn local_ids[const D: usize]() -> [usize; D] = GroupIntrinsic::Positions(Position::LocalId);
        fn group_ids[const D: usize]() -> [usize; D] = GroupIntrinsic::Positions(Position::GroupId);
        fn global_ranges[const D: usize]() -> [usize; D] = GroupIntrinsic::Positions(Position::GlobalRange);
        fn local_ranges[const D: usize]() -> [usize; D] = GroupIntrinsic::Positions(Position::LocalRange);
        fn group_ranges[const D: usize]() -> [usize; D] = GroupIntrinsic::Positions(Position::GroupRange);
        fn local_index[]() -> usize = GroupIntrinsic::LocalIndex;
        fn group_index[]() -> usize = GroupIntrinsic::GroupIndex;
        fn group_size[]() -> usize = GroupIntrinsic::GroupSize;
        fn sub_group_size[]() -> usize = GroupIntrinsic::SubGroupSize;
        fn local['a, T: LocalType]() -> &'a mut T = GroupIntrinsic::Local(T::local_layout);
        fn scratch['a, T: DeviceType]() -> &'a mut [T] = GroupIntrinsic::Scratch(T::layout);
        fn group_barrier[]() -> () = GroupIntrinsic::Barrier(Scope::Group);
        fn sub_group_barrier[]() -> () = GroupIntrinsic::Barrier(Scope::SubGroup);
        fn count[](_condition: bool) -> u32 = GroupIntrinsic::Count;
        fn ballot[](_condition: bool) -> u64 = GroupIntrinsic::Ballot;
        fn shuffle[T](_value: T, _lane: usize) -> T = GroupIntrinsic::Shuffle;
    }
}
