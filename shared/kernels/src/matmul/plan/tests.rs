use super::super::task::Side;
use super::*;

fn alignment(pitch: usize) -> usize {
    [128, 64, 32, 16, 8].into_iter().find(|&bytes| pitch.is_multiple_of(bytes)).unwrap_or(1)
}

/// A · Bᵀ of dense matrices on an H100.
fn task(in_bytes: usize, [m, n, k]: [usize; 3]) -> Task {
    let side = Side { is_down: false, alignment: alignment(k * in_bytes) };
    let (is_c_aligned, is_c_packed, out_bytes) = ((n * in_bytes).is_multiple_of(16), n.is_multiple_of(4), in_bytes);
    let (multiprocessors, capability) = (132, (9, 0));
    Task {
        batch: 1,
        m,
        n,
        k,
        a: side,
        b: side,
        in_bytes,
        out_bytes,
        is_c_aligned,
        is_c_packed,
        multiprocessors,
        capability,
    }
}

#[test]
fn the_choice_follows_the_shape() {
    for bytes in [2, 4] {
        let choice = |size| Plan::quickest(&task(bytes, size));
        assert_eq!(choice([1, 4096, 4096]).tile.method, Method::FewRows);
        assert!(choice([128, 128, 65536]).sharers >= 16);
        assert!(choice([1024; 3]).jobs() * choice([1024; 3]).tile.blocks() > 100);
        assert!(choice([8192; 3]).tile.rows * choice([8192; 3]).tile.cols >= 64 * 128);
    }
    let once = Plan::quickest_once(&task(4, [256, 256, 1024]));
    assert!(once.sharers == 0 && Plan::quickest(&once.task).sharers > 0);
}

#[test]
fn any_task_on_any_gpu_has_plans_with_finite_times() {
    let extents = [1, 7, 200, 1 << 20, 1 << 30];
    for (m, n, k) in
        extents.into_iter().flat_map(|m| extents.into_iter().flat_map(move |n| [0, 1, 333, 1 << 30].map(|k| (m, n, k))))
    {
        for (bytes, multiprocessors, capability) in
            [(2, 132, (9, 0)), (2, 1, (7, 5)), (2, 46, (8, 6)), (4, 170, (12, 0))]
        {
            let task = Task { multiprocessors, capability, ..task(bytes, [m, n, k]) };
            let times: Vec<f64> = Plan::all(&task).map(|plan| plan.estimated_microseconds()).collect();
            assert!(!times.is_empty() && times.iter().all(|time| time.is_finite() && *time > 0.0), "{task:?}");
        }
    }
}
