//! Bodies in motion, on the device.

use cuda_kernels::{Array, Gpu};
use lesson::{Kernel, Result, grid, launch};

use crate::bodies::{self, Body, MASS};
use crate::gravity::{Gravity, Method};

pub struct System {
    gravity: Gravity,
    leapfrog: Kernel,
    places: Array<f32>,
    velocities: Array<f32>,
    /// With the potential.
    fields: Array<f32>,
}

impl System {
    pub fn new(gpu: &Gpu, start: &[Body], softening: f32, method: Method, leapfrog: &Kernel) -> Result<Self> {
        let velocities = Vec::from_iter(start.iter().flat_map(|body| &body[3..MASS]).map(|&value| value as f32));
        let mut gravity = Gravity::new(gpu, start, softening, method, &method.rung(true).load(gpu.context())?, 4)?;
        let (places, mut fields) =
            (gpu.upload(&bodies::places(start), [start.len(), 4])?, gpu.zeros([start.len(), 4])?);
        gravity.run(gpu, &places, fields.view_mut())?;
        Ok(Self {
            gravity,
            leapfrog: leapfrog.clone(),
            places,
            velocities: gpu.upload(&velocities, [start.len(), 3])?,
            fields,
        })
    }

    /// Queues one step or more.
    pub fn advance(&mut self, gpu: &Gpu, steps: usize, time_step: f32) -> Result<()> {
        for step in 0..steps {
            self.kick_and_drift(gpu, if step == 0 { time_step / 2.0 } else { time_step }, time_step)?;
            self.gravity.run(gpu, &self.places, self.fields.view_mut())?;
        }
        self.kick_and_drift(gpu, time_step / 2.0, 0.0)
    }

    fn kick_and_drift(&mut self, gpu: &Gpu, kick: f32, drift: f32) -> Result<()> {
        let (count, [fields, velocities, places]) =
            (self.places.shape()[0], [&self.fields, &self.velocities, &self.places].map(Array::address));
        let config = grid::thread_for_each(count)?;
        // SAFETY: the arguments match the kernel's, and each array has a row for each body.
        Ok(unsafe { launch!(gpu, self.leapfrog, config, fields, velocities, places, count as i32, kick, drift) }?)
    }

    /// The bodies, and their kinetic and potential energy.
    pub fn download(&mut self, gpu: &Gpu) -> Result<(Vec<Body>, [f64; 2])> {
        let (places, velocities, fields) =
            (gpu.download(&self.places)?, gpu.download(&self.velocities)?, gpu.download(&self.fields)?);
        let rows = places.as_chunks().0.iter().zip(velocities.as_chunks().0);
        let bodies = Vec::from_iter(rows.map(|(&[x, y, z, mass], &[u, v, w])| [x, y, z, u, v, w, mass].map(f64::from)));
        self.gravity.follow(&bodies);
        let kinetic = bodies.iter().map(|[.., u, v, w, mass]| mass * (u * u + v * v + w * w) / 2.0).sum();
        // Each pair is counted from both ends.
        let potential =
            bodies.iter().zip(fields.chunks(4)).map(|(body, field)| body[MASS] * f64::from(field[3]) / 2.0).sum();
        Ok((bodies, [kinetic, potential]))
    }
}
