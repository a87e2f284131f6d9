use falx::prelude::*;

macro_rules! nest {
    ([] $x:ident $($body:tt)*) => {
        #[device]
        fn deep($x: u32) -> u32 {
            $($body)*
        }
    };
    ([$first:tt $($rest:tt)*] $x:ident $($body:tt)*) => {
        nest!([$($rest)*] $x $($body)* + $($body)*);
    };
}

nest!([1 2 3 4 5 6 7 8 9] x x);

fn main() {}
