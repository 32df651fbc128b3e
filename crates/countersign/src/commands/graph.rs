//! `graph`: draws a run's graph as SVG.

use std::fs;

use countersign_core::graph::{Graph, Node, NodeKind};
use countersign_core::state::Transition;
use countersign_core::text::{document, name};
use countersign_core::{Code, Error, IoContext, Result};
use countersign_run::records::RunRecord;
use layout::backends::svg::SVGWriter;
use layout::gv::{DotParser, GraphBuilder};

use super::support::find::find_run;
use crate::args::GraphArgs;
use crate::config::Config;
use crate::config::paths::has_extension;
use crate::output::CommandOutput;
use crate::results::general::GraphResult;
use crate::user_files::{ensure_replaceable, write_new};

pub(super) fn draw(config: &Config, args: &GraphArgs) -> Result<CommandOutput> {
    let (graph, path_taken) = match &args.run {
        Some(run) => {
            let record = RunRecord::open(&find_run(config, Some(run))?, &config.session.keys)?;
            (record.state().setup().graph.clone(), record.state().path().to_vec())
        }
        None => (config.graph()?, Vec::new()),
    };
    let svg = render_svg(&to_dot(&graph, &path_taken))?;
    if let Some(file) = &args.out {
        ensure_replaceable(file, "SVG file", |_| has_extension(file, "svg"))?;
    }
    let mut summary = String::new();
    for (id, node) in nodes_in_order(&graph) {
        for (outcome, target) in &node.on {
            summary += &format!("{id:>12} -({})-> {target}\n", name(outcome));
        }
    }
    if let Some(file) = &args.source {
        write_new(file, &document(&graph))?;
        summary += &format!("Wrote {}.\n", file.display());
    }
    if let Some(file) = &args.out {
        fs::write(file, &svg).at("write", file)?;
        summary += &format!("Wrote {}.", file.display());
    } else {
        summary += "--out FILE writes the drawing.";
    }
    let path = args.out.as_ref().map(|file| file.display().to_string());
    Ok(CommandOutput::new(&GraphResult { graph: &graph, svg, path }, summary))
}

/// The nodes in the order in which a run can first reach them.
fn nodes_in_order(graph: &Graph) -> Vec<(&String, &Node)> {
    let mut order = vec![&graph.start];
    let mut next = 0;
    while let Some(id) = order.get(next) {
        for target in graph.nodes[*id].on.values() {
            if !order.contains(&target) {
                order.push(target);
            }
        }
        next += 1;
    }
    order.into_iter().map(|id| (id, &graph.nodes[id])).collect()
}

/// Writes a graph in Graphviz's language. The names of a checked graph have only letters, digits,
/// `_` and `-`, so they need no escaping.
fn to_dot(graph: &Graph, path_taken: &[Transition]) -> String {
    let mut nodes = String::new();
    let mut edges = String::new();
    for (id, node) in nodes_in_order(graph) {
        nodes += &dot_node(id, node);
        for (outcome, target) in &node.on {
            let is_taken =
                path_taken.iter().any(|step| step.from == *id && step.outcome == *outcome);
            let (colour, width) = if is_taken { ("#1558d6", 3) } else { ("#666666", 1) };
            let label = name(outcome);
            edges += &format!(
                "\"{id}\" -> \"{target}\" [label=\"{label}\", color=\"{colour}\", penwidth={width}];\n"
            );
        }
    }
    format!("digraph {{\n{nodes}{edges}}}")
}

fn dot_node(id: &str, node: &Node) -> String {
    let fill = match node.kind {
        NodeKind::Pass => "#c8ecc8",
        NodeKind::Blocked => "#f6cfcb",
        NodeKind::Gates | NodeKind::Audit => "#d3e3fa",
        _ => "#f1f1f1",
    };
    let mut label = id.to_owned();
    let kind = name(&node.kind);
    if kind != id {
        label += &format!(" ({kind})");
    }
    if let Some(visits) = node.max_visits {
        label += &format!(", at most {visits}");
    }
    format!("\"{id}\" [shape=box, style=filled, fillcolor=\"{fill}\", label=\"{label}\"];\n")
}

fn render_svg(dot: &str) -> Result<String> {
    let parsed = DotParser::new(dot)
        .process()
        .map_err(|why| Error::new(Code::InvalidGraph, why, "Rename the graph's nodes."))?;
    let mut builder = GraphBuilder::new();
    builder.visit_graph(&parsed);
    let mut writer = SVGWriter::new();
    builder.get().do_it(false, false, false, &mut writer);
    // Without a background, a dark page would swallow the labels.
    let background = "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n<defs>";
    Ok(writer.finalize().replacen("<defs>", background, 1))
}
