//! The `train` command.

use std::path::PathBuf;

use application::{Chart, Common, Curve, files, interrupt, values};
use cuda_kernels::{Gpu, adamw, add, add_in_place, argmax, cross_entropy, softmax, softmax_in_place};
use lesson::{Error, Random, Result};
use serde_json::json;

use crate::dataset::Dataset;
use crate::graphs;
use crate::network::Network;

/// The usual sizes of the sets for validation and testing.
const HELD_OUT: [usize; 2] = [500, 1000];
/// `cross_entropy` passes over this label.
const IGNORED: i32 = -100;

#[derive(clap::Args)]
pub struct Train {
    /// A folder with NAME.content (an id, features and a class on each line) and NAME.cites (two ids), packed or not
    #[arg(long, value_name = "FOLDER")]
    data: PathBuf,
    /// Steps, each on the whole graph
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = values::count)]
    epochs: usize,
    /// The labels of each class that it learns from
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = values::count)]
    labels: usize,
    /// Train this many times, each on a new random split, and give the mean accuracy
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = values::count)]
    splits: usize,
    /// Hidden units
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = values::count)]
    hidden: usize,
    /// The share of each layer's inputs that a step drops
    #[arg(long, value_name = "SHARE", default_value_t = 0.7, value_parser = values::share)]
    dropout: f32,
    /// Adam's, for the first half; it then falls to 0
    #[arg(long, value_name = "RATE", default_value_t = 0.02, value_parser = values::not_negative, alias = "lr")]
    learning_rate: f32,
    /// This much of each weight is added to its gradient
    #[arg(long, value_name = "SHARE", default_value_t = 0.002, value_parser = values::not_negative)]
    weight_decay: f32,
    /// How much, by the end, all nodes learn from the network's own answers; 0 is the plain GCN
    #[arg(long, value_name = "WEIGHT", default_value_t = 1.0, value_parser = values::not_negative)]
    consistency: f32,
    /// Save each node's id and predicted class, from the last split
    #[arg(long, value_name = "FILE.tsv")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

impl Train {
    pub fn run(&self) -> Result<()> {
        self.output.as_deref().map_or(Ok(()), files::check)?;
        let (dataset, device) = (Dataset::read(&self.data)?, self.common.open()?);
        let ([nodes, features], classes, gpu) = (dataset.features.shape, dataset.classes.len(), &device.gpu);
        let (graph, widest) = (graphs::normalised(nodes, &dataset.edges)?, self.hidden.max(classes) as f64);
        device.check_memory(
            "training",
            widest * (32 * nodes + 16 * features + graph.values.len()) as f64,
            "lower --hidden",
        )?;
        let mut network = Network::new(gpu, &graph, &dataset.features, [self.hidden, classes])?;
        let edges = (graph.values.len() - nodes) / 2;
        self.common.print(&format!("{nodes} nodes with {features} features, {edges} edges, {classes} classes\n"))?;

        interrupt::catch("\nStopping, to test and save what has been learned; Ctrl-C again quits at once\n")?;
        let (mut results, mut curves, mut answers) = (Vec::new(), Vec::new(), Vec::new());
        for split in (1..=self.splits).take_while(|&split| split == 1 || !interrupt::is_asked()) {
            let random = |what: &str| Random::new(self.common.seed, &format!("{what} {split}"));
            let [training, validation, testing] = self.split(&dataset, random("split"))?;
            network.randomise(gpu, random("weights"))?;
            let accuracy = |answers: &[i32], set: &[usize]| {
                set.iter().filter(|&&node| dataset.labels[node] == Some(answers[node] as usize)).count() as f64
                    / set.len() as f64
            };
            let mut labels = vec![IGNORED; nodes];
            training.iter().for_each(|&node| labels[node] = dataset.labels[node].map_or(IGNORED, |label| label as i32));
            curves = ["training loss", "validation accuracy"].map(|name| Curve::new(name, Vec::new())).into();
            answers = self.learn(gpu, &mut network, &labels, random("dropout").bits(0), |epoch, loss, answers| {
                application::doing(format!(
                    "split {split} of {}, epoch {epoch} of {}: loss {loss:.3}",
                    self.splits, self.epochs
                ));
                curves[0].points.push([epoch as f64, loss.into()]);
                curves[1].points.push([epoch as f64, accuracy(answers, &validation)]);
            })?;
            let result @ [validated, tested] = [&validation, &testing].map(|set| accuracy(&answers, set));
            let (labels, tests) = (training.len(), testing.len());
            let [validated, tested] = [100.0 * validated, 100.0 * tested];
            self.common.print(&format!("split {split}: {labels} labels, validation {validated:.1}%, test accuracy {tested:.1}% on {tests} nodes\n"))?;
            results.push(result);
        }
        let [validated, tested] =
            [0, 1].map(|set| results.iter().map(|result| result[set]).sum::<f64>() / results.len() as f64);
        if results.len() > 1 {
            self.common.print(&format!(
                "mean: validation {:.1}%, test accuracy {:.1}%\n",
                100.0 * validated,
                100.0 * tested
            ))?;
        }

        let line = |(id, &answer): (&String, &i32)| format!("{id}\t{}\n", dataset.classes[answer as usize]);
        self.output.iter().try_for_each(|path| {
            files::write(path, String::from_iter(dataset.ids.iter().zip(&answers).map(line)).as_bytes())
        })?;
        self.common.draw(&Chart {
            title: "A graph convolutional network".into(),
            axes: ["epoch", "loss; accuracy"],
            curves,
        })?;
        let each = Vec::from_iter(
            results
                .iter()
                .map(|[validated, tested]| json!({ "validation_accuracy": validated, "test_accuracy": tested })),
        );
        self.common
            .report(&device, json!({ "test_accuracy": tested, "validation_accuracy": validated, "splits": each }))
    }

    /// The nodes for training, for validation and for testing.
    fn split(&self, dataset: &Dataset, random: Random) -> Result<[Vec<usize>; 3]> {
        let nodes = dataset.ids.len();
        let mut known = Vec::from_iter((0..nodes).filter_map(|node| Some((node, dataset.labels[node]?))));
        known.sort_by_key(|&(node, _)| random.bits(node));
        let (mut taken, mut sets) = (vec![0; dataset.classes.len()], [Vec::new(), Vec::new()]);
        for (node, label) in known {
            taken[label] += 1;
            sets[usize::from(taken[label] > self.labels)].push(node);
        }
        let [training, mut rest] = sets;
        if rest.len() < 3 {
            return Err(Error::input(format!(
                "with {} labels for each class, too few are left to test on; lower --labels",
                self.labels
            )));
        }
        // The rare classes are missing from the start of what is left, so it is shuffled again.
        rest.sort_by_key(|&node| random.bits(nodes + node));
        let testing = rest.split_off(rest.len() - HELD_OUT[1].min(rest.len() * 2 / 3));
        rest.truncate(HELD_OUT[0]);
        Ok([training, rest, testing])
    }

    /// Returns each node's class. `watch` gets each epoch's number, loss and answers.
    fn learn(
        &self,
        gpu: &Gpu,
        network: &mut Network,
        labels: &[i32],
        seed: u64,
        mut watch: impl FnMut(usize, f32, &[i32]),
    ) -> Result<Vec<i32>> {
        let (nodes, shape, flat) = (labels.len(), network.scores.shape().to_vec(), [network.weights.len()]);
        let (labels, mut loss, mut answers) =
            (gpu.upload(labels, [nodes])?, gpu.zeros([1])?, gpu.zeros::<i32>([nodes])?);
        let (mut dscores, mut beliefs, mut targets) =
            (gpu.zeros(&shape)?, gpu.zeros(&shape)?, gpu.zeros::<f32>(&shape)?);
        let (mut means, mut squares) = (gpu.zeros(flat)?, gpu.zeros(flat)?);
        network.forward(gpu, (0.0, 0, 0))?;
        for epoch in (1..=self.epochs).take_while(|&epoch| epoch == 1 || !interrupt::is_asked()) {
            // Doubling the scores makes the network's own answers surer.
            add(&network.scores, &network.scores).run(gpu, &mut targets)?;
            softmax_in_place().run(gpu, &mut targets)?;
            let (dropout, progress) = ((self.dropout, seed, epoch as u64), (epoch - 1) as f32 / self.epochs as f32);
            network.forward(gpu, dropout)?;
            cross_entropy(&network.scores, &labels).gradient(&mut dscores).run(gpu, &mut loss)?;
            // Few nodes have labels. But every node can learn to give, under dropout, the answer that it gives without.
            let pull = self.consistency * progress / nodes as f32;
            softmax(&network.scores).run(gpu, &mut beliefs)?;
            add_in_place(&beliefs).scale(pull).run(gpu, &mut dscores)?;
            add_in_place(&targets).scale(-pull).run(gpu, &mut dscores)?;

            network.backward(gpu, dropout, &dscores)?;
            add_in_place(&network.weights).scale(self.weight_decay).run(gpu, &mut network.gradients)?;
            let rate = self.learning_rate * (2.0 - 2.0 * progress).min(1.0);
            adamw(&network.gradients, rate, epoch as u64).weight_decay(0.0).run(
                gpu,
                &mut network.weights,
                &mut means,
                &mut squares,
            )?;

            network.forward(gpu, (0.0, 0, 0))?;
            argmax(&network.scores).run(gpu, &mut answers)?;
            let loss = gpu.download(&loss)?[0];
            if !loss.is_finite() {
                return Err(Error::failure(format!("in epoch {epoch} the loss overflowed; lower --learning-rate")));
            }
            watch(epoch, loss, &gpu.download(&answers)?);
        }
        Ok(gpu.download(&answers)?)
    }
}
