//! The handle, views and graphs.

use cuda_kernels::ErrorKind::{Argument, NoDevice, OutOfMemory, Shape};
use cuda_kernels::{Gpu, View, ViewMut, bf16, cast, copy};

use crate::support::*;

#[test]
fn a_copy_joins_any_two_views() {
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for _ in 0..40 {
            let shape: Vec<usize> = (0..rng.below(5)).map(|_| rng.pick(&[0, 1, 2, 3, 5, 8, 9])).collect();
            let values = rng.noise::<f32>(shape.iter().product());
            let (x, mut y) = (Scattered::new(gpu, rng, &shape, &values)?, Scattered::output(gpu, rng, &shape)?);
            let mut narrow = Scattered::<bf16>::output(gpu, rng, &shape)?;
            run_then_replay(gpu, || {
                copy(x.view()).run(gpu, y.view_mut())?;
                cast(x.view()).run(gpu, narrow.view_mut())
            })?;
            assert_eq!((y.read(gpu), gpu.download(x.view())?), (values.clone(), values.clone()));
            assert_eq!(narrow.read(gpu), values.into_iter().map(bf16::from_f32).collect::<Vec<_>>());
        }
        Ok(())
    });
}

#[test]
fn a_view_cannot_leave_its_buffer_or_write_a_place_twice() {
    on_device(|gpu| {
        let mut buffer = gpu.stream().clone_htod(&[0, 1, 2, 3, 4, 5])?;
        assert_refused(View::new(&buffer, [4, 2]), Shape, "6 elements cannot be seen as 4x2");
        assert_refused(View::strided(&buffer, [2, 3], [4, 1]), Shape, "spans 7 elements");
        assert_refused(View::strided(&buffer, [3], [usize::MAX / 2 + 1]), Shape, "too large");
        assert_eq!(gpu.download(View::strided(&buffer, [2, 3], [1, 1])?)?, [0, 1, 2, 1, 2, 3]);
        assert_refused(ViewMut::strided(&mut buffer, [2, 3], [1, 1]), Shape, "may share places");

        let matrix = View::new(&buffer, [2, 3])?;
        assert_refused(matrix.slice(1, 2..4), Shape, "2..4 is not within");
        assert_refused(matrix.select(2, 0), Shape, "no dimension 2");
        assert_refused(matrix.t().reshape([6]), Shape, "copy it");
        assert_refused(matrix.permute([0, 0]), Shape, "no order");
        assert_refused(matrix.split(1, [usize::MAX, 4]), Shape, "cannot be split");
        assert_refused(matrix.broadcast([4, 3]), Shape, "cannot be broadcast");
        assert_eq!(gpu.download(matrix.select(1, 1)?.broadcast([2, 2])?)?, [1, 4, 1, 4]);

        let mut rest = ViewMut::new(&mut buffer, [6])?;
        let (first, second) = (rest.take([1, 2])?, rest.take([2, 1])?);
        assert_refused(rest.take([3]), Shape, "cannot be taken");
        copy(first.t()).run(gpu, second)?;
        assert_eq!(gpu.stream().clone_dtoh(&buffer)?, [0, 1, 0, 1, 4, 5]);
        Ok(())
    });
}

#[test]
fn errors_tell_their_causes_apart() {
    on_device(|gpu| {
        let (x, mut y) = (gpu.zeros::<f32>([2, 3])?, gpu.zeros([3, 2])?);
        assert_refused(copy(&x).run(gpu, &mut y), Shape, "y is 3x2, and must be 2x3");
        assert_refused(gpu.upload(&[1, 2], [3]), Shape, "2 values cannot fill");
        assert_refused(gpu.zeros::<f32>([1 << 45]), OutOfMemory, "allocating");
        assert_refused(Gpu::new(99), NoDevice, "GPU 99");
        assert_refused(copy(x.t()).run(&new_gpu()?, &mut y), Argument, "another stream");
        Ok(())
    });
}

#[test]
fn a_graph_reads_what_is_there_at_replay_and_keeps_its_arrays_alive() {
    on_device(|gpu| {
        let (mut x, mut between, mut y) = (gpu.upload(&[1, 2], [2])?, gpu.zeros([2])?, gpu.zeros([2])?);
        let graph = capturing(|| {
            gpu.capture(|| {
                copy(&x).run(gpu, &mut between)?;
                copy(&between).run(gpu, &mut y)
            })
        })?;
        assert_eq!(gpu.download(&y)?, [0, 0]);
        gpu.write(&[7, 8], &mut x)?;
        drop((x, between));
        gpu.replay(&graph)?;
        assert_eq!(gpu.download(&y)?, [7, 8]);
        assert_refused(new_gpu()?.replay(&graph), Argument, "another handle");
        Ok(())
    });
}

#[test]
fn a_capture_refuses_what_it_could_not_replay_and_the_handle_lives_on() {
    on_device(|gpu| {
        let (buffer, mut y) = (gpu.stream().clone_htod(&[1, 2])?, gpu.zeros([2])?);
        let x = View::new(&buffer, [2])?;
        capturing(|| {
            assert_refused(gpu.capture(|| copy(x).run(gpu, &mut y)), Argument, "cannot keep alive");
            assert_refused(gpu.capture(|| gpu.download(&y).map(drop)), Argument, "copy to the host inside");
            assert_refused(gpu.capture(|| gpu.write(&[1, 2], &mut y)), Argument, "copy from the host inside");
            assert_refused(gpu.capture(|| gpu.zeros::<u8>([1]).map(drop)), Argument, "make an array inside");
            assert_refused(gpu.capture(|| gpu.capture(|| Ok(())).map(drop)), Argument, "another capture");
            // SAFETY: the capture fails, so there is no graph.
            assert_refused(unsafe { gpu.capture_borrowing(|| copy(x).run(gpu, &mut y)) }, Argument, "event_tracking");
        });
        // SAFETY: there is one stream, and the buffer outlives the replay.
        let graph = capturing(|| unsafe {
            gpu.context().disable_event_tracking();
            gpu.capture_borrowing(|| copy(x).run(gpu, &mut y))
        })?;
        gpu.replay(&graph)?;
        assert_eq!(gpu.download(&y)?, [1, 2]);
        Ok(())
    });
}
