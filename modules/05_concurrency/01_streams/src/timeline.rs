//! Draws when each copy and kernel ran, from events recorded around them.

use cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use cudarc::driver::{CudaEvent, CudaStream, DriverError};
use lesson::report::{Device, DeviceKind};
use lesson::{Result, elapsed_ms};

const COLUMNS: usize = 72;

#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    CopyIn,
    Compute,
    CopyOut,
}

pub struct Timeline {
    start: CudaEvent,
    spans: Vec<(Activity, [CudaEvent; 2])>,
}

/// An event that keeps its time. cudarc's default kind does not, which makes it cheaper.
fn stamp(stream: &CudaStream) -> Result<CudaEvent> {
    Ok(stream.record_event(Some(CU_EVENT_DEFAULT))?)
}

impl Timeline {
    pub fn start(stream: &CudaStream) -> Result<Self> {
        Ok(Self { start: stamp(stream)?, spans: Vec::new() })
    }

    /// Queues `work`, between two events if there is a timeline.
    pub fn mark(
        timeline: &mut Option<Self>,
        stream: &CudaStream,
        activity: Activity,
        work: impl FnOnce() -> Result<(), DriverError>,
    ) -> Result<()> {
        let Some(timeline) = timeline else { return Ok(work()?) };
        let before = stamp(stream)?;
        work()?;
        timeline.spans.push((activity, [before, stamp(stream)?]));
        Ok(())
    }

    /// One row for each activity, in which the chunks are numbered in hexadecimal. All the work must have finished.
    pub fn draw(&self, device: &Device) -> Result<String> {
        // The emulator does the work as it is queued, so there the events say nothing that the order does not.
        let is_timed = device.kind == DeviceKind::Gpu;
        let mut times = Vec::new();
        for (place, (_, [before, after])) in self.spans.iter().enumerate() {
            times.push(match is_timed {
                true => [elapsed_ms(&self.start, before)?, elapsed_ms(&self.start, after)?],
                false => [place as f64, place as f64 + 1.0],
            });
        }
        let end = times.iter().map(|span| span[1]).fold(f64::MIN_POSITIVE, f64::max);
        let column = |time: f64| ((time / end * COLUMNS as f64).round() as usize).min(COLUMNS);

        let mut picture = String::new();
        for (activity, name) in
            [(Activity::CopyIn, "copy in"), (Activity::Compute, "compute"), (Activity::CopyOut, "copy out")]
        {
            let mut row = ['.'; COLUMNS];
            let spans = self.spans.iter().zip(&times).filter(|((kind, _), _)| *kind == activity);
            // A span includes its wait for the engine, so where two overlap the earlier is the one that ran.
            for (chunk, (_, &[from, to])) in spans.enumerate() {
                let free = row[column(from)..column(to.max(from))].iter_mut().filter(|cell| **cell == '.');
                free.for_each(|cell| *cell = char::from_digit(chunk as u32 % 16, 16).unwrap_or('#'));
            }
            picture += &format!("{name:>9} {}\n", String::from_iter(row));
        }
        let scale =
            if is_timed { format!("{end:.2} ms") } else { "in the order queued: the emulator overlaps nothing".into() };
        Ok(format!("{picture}{:>9} {scale:>COLUMNS$}", ""))
    }
}
