//! A graph convolution. Its cost is in fetching each node's neighbours, and real graphs share those out very unevenly.

mod cusparse;
mod dataset;
mod graphs;
mod layer;
mod network;
mod sparse;
mod train;

use std::path::Path;
use std::process::ExitCode;

use cuda_kernels::{Gpu, ViewMut};
use formats::{Csr, edge_list};
use graphs::Degrees::{Even, Star};
use layer::{Features, Layer};
use lesson::{Expected, Operation, Result, Run, Sum, Work, parallel, reference};
use sparse::{Method, Sparse};

#[derive(clap::Subcommand)]
enum Command {
    /// Learn the classes of a graph's nodes from a few of them, and test
    Train(train::Train),
}

fn main() -> ExitCode {
    // A user's graph has its own degrees, so its D only counts in the memory that is asked for.
    let shape_of = |path: &Path| {
        edge_list::read(path).map(|list| vec![list.ids.len(), (2 * list.edges.len()).div_ceil(list.ids.len())])
    };
    let aggregation = Operation::new("NxDxF", aggregate)
        .named("aggregate")
        .sparse_input("graph", "NxD", shape_of)
        .input::<f32>("x", "NxF")
        .output::<f32>("y", "NxF")
        .workspace(|[n, d, f]| n * (d + 2.0) * (32.0 + f / 8.0))
        .on_gpu([[1 << 18, 32, 128], [1 << 20, 16, 16], [100_003, 50, 41]])
        .on_gpu([([1 << 18, 32, 128], Even), ([1 << 19, 4, 64], Even)])
        .on_emulator([[1024, 16, 32]])
        .edges([[1, 1, 1], [257, 9, 7], [67, 3, 260], [31, 3, 67]])
        .edges([64, 65, 4097].map(|nodes| ([nodes, 1, 4], Star)))
        .exact_at([[2003, 20, 4]]);
    let both_ways = Operation::new("NxDxIxO", layer)
        .named("layer")
        .sparse_input("graph", "NxD", shape_of)
        .input::<f32>("x", "NxI")
        .input::<f32>("weights", "IxO")
        .input::<f32>("biases", "O")
        .input::<f32>("dy", "NxO")
        .output::<f32>("y", "NxO")
        .output::<f32>("dx", "NxI")
        .output::<f32>("dweights", "IxO")
        .output::<f32>("dbiases", "O")
        .workspace(|[n, d, _, o]| n * ((d + 2.0) * (32.0 + o / 8.0) + 4.0 * o))
        .on_gpu([[1 << 17, 32, 128, 64]])
        .on_emulator([[256, 8, 24, 16]])
        .edges([[1, 1, 1, 1], [301, 9, 5, 7]]);
    application::main("gnn", || lesson::run!(aggregation, both_ways), |Command::Train(train)| train.run())
}

fn graph_of(run: &Run, nodes: usize, degree: usize) -> Result<Csr> {
    lesson::grid::as_ints([nodes, nodes.saturating_mul(degree)])?;
    let edges = match run.file("graph") {
        Some(path) => edge_list::read(path)?.edges,
        None => graphs::random(nodes, degree, run.kind()?, run.random("graph")),
    };
    graphs::normalised(nodes, &edges)
}

fn aggregate(run: &mut Run, [nodes, degree, features]: [usize; 3]) -> Result<()> {
    let (mut graph, shape) = (graph_of(run, nodes, degree)?, [nodes, features]);
    if run.data() == Sum::INTEGERS {
        graph.values = run.input("weights", [graph.values.len()])?;
    }
    let (gpu, host_x) = (&Gpu::on_stream(&run.stream())?.fetching_compiler(), run.input::<f32>("x", shape)?);
    let (x, mut y) = (gpu.upload(&host_x, shape)?, run.output("y", shape, graph.times(&host_x, features))?);
    let (edges, hub) = (graph.values.len(), (0..nodes).map(|node| graph.row(node).len()).max().unwrap_or(0));
    run.note(format!("{edges} edges, of which the largest hub has {hub}"));
    run.work(Work::flops(2 * edges * features, 8 * (edges + nodes * features)));
    let Csr { offsets, columns, values, .. } = &graph;
    run.solve(&[("offsets", offsets), ("sources", columns), ("weights", values), ("x", &host_x)], &mut y)?;
    for method in Method::ALL {
        let Some(file) = run.rung(method.rung())? else { continue };
        let matrix = Sparse::new(gpu, &graph, features, method, &file)?;
        run.check_and_time(&mut y, |y| matrix.times(gpu, x.view(), ViewMut::new(y, shape)?))?;
    }
    cusparse::baseline(run, gpu, &graph, &x, &mut y)
}

/// Forward and backward.
fn layer(run: &mut Run, [nodes, degree, inputs, outputs]: [usize; 4]) -> Result<()> {
    let (graph, gpu) = (graph_of(run, nodes, degree)?, &Gpu::on_stream(&run.stream())?.fetching_compiler());
    let (of_x, of_weights, of_y) = ([nodes, inputs], [inputs, outputs], [nodes, outputs]);
    let given: [Vec<f32>; 4] = [
        run.input("x", of_x)?,
        run.input("weights", of_weights)?,
        run.input("biases", [outputs])?,
        run.input("dy", of_y)?,
    ];
    let (values, magnitudes) = (on_cpu(&graph, &given, |value| value), on_cpu(&graph, &given, f64::abs));
    let hub = (0..nodes).map(|node| graph.row(node).len()).max().unwrap_or(0);
    let expected =
        |number: usize, terms: usize| Expected::sums(values[number].clone(), magnitudes[number].clone(), terms);
    let mut results = (
        run.output::<f32>("y", of_y, expected(0, inputs + hub + 1))?,
        run.output::<f32>("dx", of_x, expected(1, outputs + hub))?,
        run.output::<f32>("dweights", of_weights, expected(2, nodes + hub))?,
        run.output::<f32>("dbiases", [outputs], expected(3, nodes))?,
    );
    let (x, weights) = (gpu.upload(&given[0], of_x)?, gpu.upload(&given[1], of_weights)?);
    let (biases, dy) = (gpu.upload(&given[2], [outputs])?, gpu.upload(&given[3], of_y)?);
    let edges = graph.values.len();
    run.work(Work::flops(outputs * (4 * edges + 6 * nodes * inputs), 8 * (2 * edges + nodes * (inputs + outputs))));
    for method in Method::ALL {
        let Some(file) =
            run.rung(if method == Method::EdgeAtomics { method.rung().baseline() } else { method.rung() })?
        else {
            continue;
        };
        let (graph, mut layer) = (Sparse::new(gpu, &graph, outputs, method, &file)?, Layer::new(gpu, nodes, outputs)?);
        run.check_and_time(&mut results, |(y, dx, dweights, dbiases)| {
            let (x, gradients) =
                (Features::Dense(x.view()), [ViewMut::new(dweights, of_weights)?, ViewMut::new(dbiases, [outputs])?]);
            layer.forward(gpu, &graph, x, [weights.view(), biases.view()], ViewMut::new(y, of_y)?)?;
            layer.backward(gpu, &graph, x, dy.view(), gradients)?;
            layer.send_back(gpu, weights.view(), ViewMut::new(dx, of_x)?)
        })?;
    }
    Ok(())
}

/// y and the three gradients in `f64`, with `each` applied to every input. It aggregates before it multiplies, which is
/// the other way round from the layer.
fn on_cpu(graph: &Csr, given: &[Vec<f32>; 4], each: fn(f64) -> f64) -> [Vec<f64>; 4] {
    let [x, weights, biases, dy] =
        given.each_ref().map(|array| Vec::from_iter(array.iter().map(|&value| each(value.into()))));
    let (nodes, inputs, outputs) = (graph.shape[0], weights.len() / biases.len(), biases.len());
    let aggregated = |x: &[f64]| {
        let mut sums = vec![0.0; x.len()];
        parallel::for_chunks(&mut sums, inputs, |node, sums| {
            for (source, weight) in graph.row(node) {
                sums.iter_mut().zip(&x[source * inputs..]).for_each(|(sum, x)| *sum += f64::from(weight) * x);
            }
        });
        sums
    };
    let means = aggregated(&x);
    let mut y = reference::product(&means, &weights, [nodes, outputs, inputs]);
    y.iter_mut().zip(biases.iter().cycle()).for_each(|(y, bias)| *y += bias);
    let dmeans = reference::product(&dy, &reference::transposed(&weights, outputs), [nodes, inputs, outputs]);
    let dweights = reference::product(&reference::transposed(&means, inputs), &dy, [inputs, outputs, nodes]);
    [y, aggregated(&dmeans), dweights, reference::product(&vec![1.0; nodes], &dy, [1, outputs, nodes])]
}
