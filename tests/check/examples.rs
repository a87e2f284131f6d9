//! The examples are right, and each barrier and atomic in them is missed when it is taken out.

use falx::prelude::*;
use falx_backends::{Generator, Stage, Target};
use falx_compiler::{ir::Group, source::Specialization};

use crate::mutation::{Mutation::*, mutate};
use crate::{assert_says, check, finding};

macro_rules! examples {
    ($($name:ident $path:literal)*) => {$(
        #[path = $path]
        #[allow(dead_code, reason = "its `main` is not called")]
        mod $name;
    )*};
}
examples! {
    breadth_first "../../examples/breadth_first.rs"
    conjugate_gradient "../../examples/conjugate_gradient.rs"
    cublas "../../examples/cublas.rs"
    heat "../../examples/heat/src/stencil.rs"
    histogram "../../examples/histogram.rs"
    mandelbrot "../../examples/mandelbrot.rs"
    matrix_product "../../examples/matrix_product.rs"
    n_body "../../examples/n_body.rs"
    particles "../../examples/particles.rs"
    path_tracer "../../examples/path_tracer/main.rs"
    tree_reduction "../../examples/tree_reduction.rs"
    vector_add "../../examples/vector_add.rs"
}

/// Both widths, and the device that `FALX_DEVICE` names.
fn everywhere(run: impl Fn(&Queue) -> falx::Result<()>) {
    for device in [Device::check(32), Device::check(64), Device::best()] {
        let queue = Queue::on(device.unwrap());
        run(&queue).and_then(|()| queue.wait()).unwrap_or_else(|error| panic!("on {queue:?}: {error}"));
    }
}

#[test]
fn the_matrix_product_is_right() {
    everywhere(|queue| matrix_product::run(queue, [17, 35, 20]));
}

#[test]
fn the_tree_reduction_is_right() {
    everywhere(|queue| [0, 1, 256, 1000].into_iter().try_for_each(|n| tree_reduction::run(queue, n).map(drop)));
}

#[test]
fn the_histogram_is_right() {
    let bytes: Vec<_> = (0..20_000_u32).map(|n| (n * n / 3) as u8).collect();
    everywhere(|queue| [&bytes[..], &[]].into_iter().try_for_each(|text| histogram::run(queue, text).map(drop)));
}

#[test]
fn the_n_body_simulation_is_right() {
    everywhere(|queue| n_body::run(queue, 70, 2));
}

#[test]
fn the_whole_programs_are_right() {
    everywhere(|queue| [0, 1, 9].into_iter().try_for_each(|side| conjugate_gradient::run(queue, side).map(drop)));
    everywhere(|queue| particles::run(queue, 4, 2).map(drop));
    everywhere(|queue| [1, 200].into_iter().try_for_each(|vertices| breadth_first::run(queue, vertices).map(drop)));
}

#[test]
fn the_mandelbrot_set_is_right() {
    everywhere(|queue| {
        let image = mandelbrot::run(queue, [24, 32])?;
        assert!(image[12 * 32 + 19] == [0; 3] && image[0] != [0; 3], "the centre is in the set, and a corner is not");
        Ok(())
    });
}

#[test]
fn the_matrix_product_needs_both_barriers() {
    let broken = |mutation| {
        let (a, mut product) = (Buffer::from_iter((0..16 * 32).map(|i| i as f32)), Buffer::zeroed(16 * 16));
        let [a, b] = [[16, 32], [32, 16]].map(|shape| View::of(&a, shape).unwrap());
        let call = matrix_product::multiply(a, b, ViewMut::of(&mut product, [16, 16]).unwrap());
        finding(check().parallel_for(NdRange::new([16, 16], [16, 16]), mutate(call, mutation)))
    };
    let (read, write) = ("reads it at `sum += a_tile[y][k] * b_tile[k][x];`", "writes it at `a_tile[y][x] = a.get(");
    for barrier in [0, 1] {
        assert_says(&broken(DropBarrier(barrier)), &["data race on element", "`let a_tile: ", read, write]);
    }
}

#[test]
fn the_tree_reduction_needs_both_barriers() {
    let broken = |mutation| {
        let (values, mut sums) = (Buffer::from_iter(1..=256), Buffer::zeroed(1));
        let call = mutate(tree_reduction::sum_each_group(&values, &mut sums), mutation);
        finding(check().parallel_for(NdRange::new([256], [256]), call))
    };
    let add = "at `partial[own] += partial[own + half];`";
    let first = ["element 128", &format!("item 0 reads it {add}"), "item 128 writes it at `partial[own] = values.get("];
    assert_says(&broken(DropBarrier(0)), &first);
    let second = ["element 1 ", &format!("item 0 reads it {add}"), &format!("item 1 writes it {add}")];
    assert_says(&broken(DropBarrier(1)), &second);
}

#[test]
fn a_barrier_that_not_all_reach_is_reported() {
    let waits = "item 0 waits at `item.barrier();`";
    let elsewhere = ["not all items of a group reach", waits, "item 1 waits at `item.barrier();`"];
    let broken = |barrier| {
        let (before, mut after) = (Buffer::from(n_body::galaxy(1)), Buffer::zeroed(1));
        let call = mutate(n_body::step(&before, &mut after), SkipBarrier(barrier));
        finding(check().parallel_for(NdRange::new([64], [64]), call))
    };
    assert_says(&broken(1), &["not all items of a group reach", waits, "item 1 has returned"]);
    let (bytes, mut totals) = (Buffer::zeroed(0), Buffer::zeroed(256));
    let call = mutate(histogram::count(&bytes, &mut totals), SkipBarrier(0));
    assert_says(&finding(check().parallel_for(NdRange::new([256], [256]), call)), &elsewhere);
}

#[test]
fn the_histogram_needs_both_barriers_and_both_atomics() {
    let broken = |mutation| {
        let (bytes, mut totals) = (Buffer::from_iter((0..2000).map(|n| (n % 7 + 1) as u8)), Buffer::zeroed(256));
        finding(
            check().parallel_for(NdRange::new([512], [256]), mutate(histogram::count(&bytes, &mut totals), mutation)),
        )
    };
    let (count, total) = ("at `counts[bytes[at] as usize].fetch_add(", "at `totals[bin].fetch_add(");
    let counts_atomically = format!("writes it atomically for its group {count}");
    assert_says(&broken(DropBarrier(0)), &["writes it at `*counts[bin].get_mut() = 0;`", &counts_atomically]);
    assert_says(&broken(DropBarrier(1)), &[&counts_atomically, &format!("reads it {total}")]);
    assert_says(&broken(MakePlain(0)), &["`let counts: ", &format!("writes it {count}"), &format!("reads it {count}")]);
    let between_groups =
        ["element 0 of argument 2", &format!("item 0 writes it {total}"), &format!("item 256 reads it {total}")];
    assert_says(&broken(MakePlain(1)), &between_groups);
}

#[test]
fn the_n_body_simulation_needs_both_barriers() {
    for barrier in [0, 1] {
        let (before, mut after) = (Buffer::from(n_body::galaxy(128)), Buffer::zeroed(128));
        let call = mutate(n_body::step(&before, &mut after), DropBarrier(barrier));
        let parts = ["`let tile: ", "reads it at `let [x, y, z] = ", "writes it at `tile[own] = before[start + own];`"];
        assert_says(&finding(check().parallel_for(NdRange::new([128], [64]), call)), &parts);
    }
}

#[test]
fn every_example_compiles_for_each_gpu() {
    let (bytes, bodies, numbers, floats) = (Buffer::zeroed(0), Buffer::zeroed(0), Buffer::zeroed(0), Buffer::zeroed(0));
    let (mut product, mut pixels, (camera, spheres)) =
        (Buffer::zeroed(0), Buffer::zeroed(0), path_tracer::scene([1, 1], 1));
    let [a, b] = [[0, 0]; 2].map(|shape| View::of(&floats, shape).unwrap());
    let kernels = [
        (cublas::generate(0, &mut Buffer::zeroed(0)).into_parts().0, None),
        (cublas::rectify(&mut Buffer::zeroed(0)).into_parts().0, None),
        (heat::diffuse(&Buffer::zeroed(0), &mut Buffer::zeroed(0)).into_parts().0, None),
        (histogram::count(&bytes, &mut Buffer::zeroed(0)).into_parts().0, Some([1, 1, 256])),
        (mandelbrot::draw(ViewMut::of(&mut pixels, [0, 0]).unwrap()).into_parts().0, None),
        (matrix_product::multiply(a, b, ViewMut::of(&mut product, [0, 0]).unwrap()).into_parts().0, Some([1, 16, 16])),
        (n_body::step(&bodies, &mut Buffer::zeroed(0)).into_parts().0, Some([1, 1, 64])),
        (path_tracer::shade(camera, &Buffer::from(spheres), &mut Buffer::zeroed(0)).into_parts().0, None),
        (tree_reduction::sum_each_group(&numbers, &mut Buffer::zeroed(0)).into_parts().0, Some([1, 1, 256])),
        (vector_add::add_elements(&floats, &floats, &mut Buffer::zeroed(0)).into_parts().0, None),
    ];
    let amd = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"].map(Target::amd);
    let llvm = falx_compiler::llvm::open().unwrap().version().major;
    let known = amd.into_iter().filter(|target| llvm > 19 || *target != Target::amd("gfx950"));
    for target in known.chain([Target::Cuda { compute_capability: (9, 0) }]) {
        for (source, size) in kernels {
            let group = size.map(|size| Group { size, sub_group_size: target.sub_group_size() });
            let kernel = source(Specialization { group, ..Specialization::default() }).unwrap().kernel;
            assert_eq!(Generator::new(&target).code(&kernel).unwrap().group.map(|it| it.size), size);
            let text = Generator::new(&target).text(&kernel, Stage::Assembly).unwrap();
            let is_lean = text.contains(".private_segment_fixed_size: 0") && !text.contains("\tflat_");
            assert!(is_lean || matches!(target, Target::Cuda { .. }), "{target} uses scratch or flat memory:\n{text}");
        }
    }
}
