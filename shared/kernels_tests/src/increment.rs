//! Counters on the device.

use cuda_kernels::increment;

use crate::support::*;

#[test]
fn counters_count_each_replay_and_wrap_round() {
    on_device(|gpu| {
        let (rng, back) = (&mut Rng(1), gpu.upload(&[-3_i32], [1])?);
        for n in [0, 1, 5, 129, 300] {
            let long: Vec<u64> = (0..n as u64).map(|i| u64::MAX - i).collect();
            let short: Vec<i32> = (0..n as i32).map(|i| i32::MIN + i).collect();
            let (mut up, mut down) = (Scattered::new(gpu, rng, [n], &long)?, Scattered::new(gpu, rng, [n], &short)?);
            run_then_replay(gpu, || {
                increment(2).run(gpu, up.view_mut())?;
                increment(&back).run(gpu, down.view_mut())
            })?;
            assert_eq!(up.read(gpu), long.iter().map(|count| count.wrapping_add(4)).collect::<Vec<_>>());
            assert_eq!(down.read(gpu), short.iter().map(|count| count.wrapping_sub(6)).collect::<Vec<_>>());
        }
        Ok(())
    });
}
