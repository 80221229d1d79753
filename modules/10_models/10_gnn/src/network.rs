//! Two graph convolutions, which give each node a score for each class.

use cuda_kernels::Activation::Relu;
use cuda_kernels::{Array, Gpu, ViewOf, activation, activation_backward_in_place, dropout, embedding};
use formats::Csr;
use lesson::{Random, Result};

use crate::graphs;
use crate::layer::{Features, Layer};
use crate::sparse::{Method, Sparse};

/// Which inputs of both layers are dropped: a share, a seed and an epoch.
pub type Dropout = (f32, u64, u64);

pub struct Network {
    /// Each layer's weights, and then its biases.
    pub weights: Array<f32>,
    pub gradients: Array<f32>,
    pub scores: Array<f32>,
    /// The features, the hidden units and the classes.
    widths: [usize; 3],
    graph: Sparse,
    /// What dropout leaves of them, and its transpose.
    features: [Sparse; 2],
    all_features: Array<f32>,
    transposed_order: Array<i32>,
    layers: [Layer; 2],
    /// The hidden units before ReLU, after it and dropout, and their gradient.
    hidden: [Array<f32>; 3],
}

impl Network {
    pub fn new(gpu: &Gpu, graph: &Csr, features: &Csr, [hidden, classes]: [usize; 2]) -> Result<Self> {
        let ([nodes, inputs], file) = (features.shape, Method::Balanced.rung().load(gpu.context())?);
        let sparse = |matrix: &Csr| Sparse::new(gpu, matrix, hidden.max(classes), Method::Balanced, &file);
        let ((transposed, order), count) =
            (graphs::transposed(features)?, (inputs + 1) * hidden + (hidden + 1) * classes);
        Ok(Self {
            weights: gpu.zeros([count])?,
            gradients: gpu.zeros([count])?,
            scores: gpu.zeros([nodes, classes])?,
            widths: [inputs, hidden, classes],
            graph: sparse(graph)?,
            features: [sparse(features)?, sparse(&transposed)?],
            all_features: gpu.upload(&features.values, [order.len()])?,
            transposed_order: gpu.upload(&order, [order.len()])?,
            layers: [Layer::new(gpu, nodes, hidden)?, Layer::new(gpu, nodes, classes)?],
            hidden: [gpu.zeros([nodes, hidden])?, gpu.zeros([nodes, hidden])?, gpu.zeros([nodes, hidden])?],
        })
    }

    /// Glorot's initialisation, with biases of 0.
    pub fn randomise(&mut self, gpu: &Gpu, random: Random) -> Result<()> {
        let reaches = self.widths.windows(2).flat_map(|pair| {
            let reach = (6.0 / (pair[0] + pair[1]) as f64).sqrt();
            std::iter::repeat_n(reach, pair[0] * pair[1]).chain(std::iter::repeat_n(0.0, pair[1]))
        });
        let weights =
            Vec::from_iter(reaches.enumerate().map(|(at, reach)| (reach * (2.0 * random.uniform(at) - 1.0)) as f32));
        Ok(gpu.write(&weights, &mut self.weights)?)
    }

    pub fn forward(&mut self, gpu: &Gpu, (share, seed, epoch): Dropout) -> Result<()> {
        let ([first, second], [before, after, _]) = (split(self.widths, self.weights.view())?, &mut self.hidden);
        dropout(&self.all_features, share, seed).offset(2 * epoch).run(gpu, self.features[0].values())?;
        self.layers[0].forward(gpu, &self.graph, Features::Sparse(&self.features), first, before.view_mut())?;
        activation(Relu, &*before).dropout(share, seed).offset(2 * epoch + 1).run(gpu, &mut *after)?;
        self.layers[1].forward(gpu, &self.graph, Features::Dense(after.view()), second, self.scores.view_mut())
    }

    /// After `forward`, with the same dropout.
    pub fn backward(&mut self, gpu: &Gpu, (share, seed, epoch): Dropout, dscores: &Array<f32>) -> Result<()> {
        let ([_, [second, _]], [dfirst, dsecond]) =
            (split(self.widths, self.weights.view())?, split(self.widths, self.gradients.view_mut())?);
        let [before, after, dhidden] = &mut self.hidden;
        self.layers[1].backward(gpu, &self.graph, Features::Dense(after.view()), dscores.view(), dsecond)?;
        self.layers[1].send_back(gpu, second, dhidden.view_mut())?;
        activation_backward_in_place(Relu, &*before)
            .dropout(share, seed)
            .offset(2 * epoch + 1)
            .run(gpu, &mut *dhidden)?;
        // An embedding of one channel is a gather.
        let ([kept, transposed], column) = (&mut self.features, [self.all_features.len(), 1]);
        embedding(kept.values().view().reshape(column)?, &self.transposed_order)
            .run(gpu, transposed.values().view_mut().reshape(column)?)?;
        self.layers[0].backward(gpu, &self.graph, Features::Sparse(&self.features), dhidden.view(), dfirst)
    }
}

fn split<A>([inputs, hidden, classes]: [usize; 3], mut flat: ViewOf<f32, A>) -> Result<[[ViewOf<f32, A>; 2]; 2]> {
    Ok([[flat.take([inputs, hidden])?, flat.take([hidden])?], [flat.take([hidden, classes])?, flat.take([classes])?]])
}

#[test]
fn the_gradient_is_the_slope_with_dropout_too() {
    cuda_emu::test(|| {
        let (gpu, random, dropout) = (&Gpu::new(0)?.fetching_compiler(), Random::new(0, "slope"), (0.3, 5, 1));
        let graph = graphs::normalised(9, &graphs::random(9, 3, None, random))?;
        let mut network = Network::new(gpu, &graph, &Csr::random([9, 5], random, |_| 3)?, [4, 3])?;
        let noise = |count: usize| Vec::from_iter((0..count).map(|at| random.uniform(count + at) as f32 - 0.4));
        let (weights, dscores) = (noise(network.weights.len()), noise(27));
        let mut loss = |at: usize, change: f32| -> Result<f32> {
            let mut moved = weights.clone();
            moved[at] += change;
            gpu.write(&moved, &mut network.weights)?;
            network.forward(gpu, dropout)?;
            Ok(gpu.download(&network.scores)?.iter().zip(&dscores).map(|(score, dscore)| score * dscore).sum())
        };
        let slopes =
            (0..weights.len()).map(|at| Ok((loss(at, 1e-3)? - loss(at, -1e-3)?) / 2e-3)).collect::<Result<Vec<_>>>()?;
        loss(0, 0.0)?;
        network.backward(gpu, dropout, &gpu.upload(&dscores, [9, 3])?)?;
        assert!(slopes[..20].iter().any(|slope| slope.abs() > 0.02));
        for (gradient, slope) in gpu.download(&network.gradients)?.into_iter().zip(slopes) {
            assert!((gradient - slope).abs() < 1e-3, "{gradient} is not {slope}");
        }
        Ok(())
    });
}
