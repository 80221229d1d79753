//! A graph as a drawing, in Graphviz's language.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::node::Step;
use super::queue::Work;
use super::{Driver, Handle, Result, Status, Text, driver};

fn label(step: &Step) -> String {
    match step {
        Step::Work(Work::Kernel(launch)) => launch.describe(),
        Step::Work(Work::Transfer(transfer)) => format!("copy {} bytes", transfer.size.iter().product::<usize>()),
        Step::Work(Work::Fill(_)) => "fill".into(),
        Step::Work(Work::Host(_)) => "host function".into(),
        Step::Work(_) => "empty".into(),
        Step::Child(_) => "child graph".into(),
        Step::WaitForEvent(_) => "wait for an event".into(),
        Step::RecordEvent(_) => "record an event".into(),
        Step::Allocate { parameters, .. } => format!("allocate {} bytes", parameters.bytes),
        Step::Free { .. } => "free".into(),
    }
}

/// The nodes and edges of `graph`, with each child graph in a box of its own.
fn statements(driver: &Driver, graph: Handle) -> Result<String> {
    let mut text = String::new();
    for (Handle(id), node) in &driver.graphs.find(graph)?.nodes {
        text += &format!("n{id} [label={:?}];\n", label(&node.step));
        text.extend(node.dependencies.iter().map(|Handle(from)| format!("n{from} -> n{id};\n")));
        if let Step::Child(child) = node.step {
            text += &format!("subgraph cluster_{id} {{\nlabel=\"child graph\";\n{}}}\n", statements(driver, child)?);
        }
    }
    Ok(text)
}

entry_points!(
    /// The flags ask for more detail than the emulator gives.
    fn cuGraphDebugDotPrint(graph: Handle, path: Text, _flags: u32) -> Result {
        let (text, path) = (statements(&*driver()?, graph)?, OsStr::from_bytes(path.bytes()?));
        let written = std::fs::write(path, format!("digraph {{\n{text}}}\n"));
        written.map_err(|error| Status::OPERATING_SYSTEM.because(format!("cannot write {}: {error}", path.display())))
    }
);
