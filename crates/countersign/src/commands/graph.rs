//! `graph`: draws a graph as SVG.

use std::fs;

use countersign_core::graph::{Graph, Step};
use countersign_core::state::Transition;
use countersign_core::text::{document, name};
use countersign_core::{Code, Error, IoContext, Result};
use countersign_run::records::Journal;
use layout::backends::svg::SVGWriter;
use layout::gv::{DotParser, GraphBuilder};
use serde_json::json;

use super::files::{ensure_replaceable, write_new};
use super::work::find;
use crate::args::Draw;
use crate::config::Config;
use crate::output::Outcome;

pub(super) fn draw(config: &Config, args: &Draw) -> Result<Outcome> {
    let journal = args
        .run
        .as_deref()
        .map(|run| Journal::open(&find(config, Some(run))?, &config.session.keys));
    let (graph, taken) = match journal.transpose()? {
        Some(journal) => (journal.state().setup().graph.clone(), journal.state().path().to_vec()),
        None => (config.graph()?, Vec::new()),
    };
    let svg = svg(&graph, &taken)?;
    if let Some(file) = &args.out {
        ensure_replaceable(file, "SVG file", |_| file.extension().is_some_and(|it| it == "svg"))?;
    }
    let mut lines = Vec::new();
    for (id, node) in in_order(&graph) {
        lines.extend(
            node.on.iter().map(|(outcome, to)| format!("{id:>12} -({})-> {to}", name(outcome))),
        );
    }
    if let Some(file) = &args.source {
        write_new(file, &document(&graph))?;
        lines.push(format!("Wrote {}.", file.display()));
    }
    match &args.out {
        Some(file) => lines.push(
            fs::write(file, &svg)
                .at("write", file)
                .map(|()| format!("Wrote {}.", file.display()))?,
        ),
        None => lines.push("--out FILE writes the drawing.".to_owned()),
    }
    let path = args.out.as_ref().map(|file| file.to_string_lossy());
    Ok(Outcome::new(true, &json!({"graph": graph, "svg": svg, "path": path}), lines.join("\n")))
}

/// The nodes in the order in which a run can first reach them.
fn in_order(graph: &Graph) -> Vec<(&String, &countersign_core::graph::Node)> {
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

/// A checked graph's names have only letters, digits, `_` and `-`, so they need no quoting.
fn svg(graph: &Graph, taken: &[Transition]) -> Result<String> {
    let (mut nodes, mut edges) = (String::new(), String::new());
    for (id, node) in in_order(graph) {
        let fill = match node.kind {
            Step::Pass => "#c8ecc8",
            Step::Blocked => "#f6cfcb",
            Step::Gates | Step::Audit => "#d3e3fa",
            _ => "#f1f1f1",
        };
        let kind =
            Some(name(&node.kind)).filter(|kind| kind != id).map(|kind| format!(" ({kind})"));
        let bound = node.max_visits.map(|visits| format!(", at most {visits}"));
        let label = format!("{id}{}{}", kind.unwrap_or_default(), bound.unwrap_or_default());
        nodes += &format!(
            "\"{id}\" [shape=box, style=filled, fillcolor=\"{fill}\", label=\"{label}\"];\n"
        );
        for (outcome, to) in &node.on {
            let used = taken.iter().any(|step| step.from == *id && step.outcome == *outcome);
            let (colour, width) = if used { ("#1558d6", 3) } else { ("#666666", 1) };
            edges += &format!(
                "\"{id}\" -> \"{to}\" [label=\"{}\", color=\"{colour}\", penwidth={width}];\n",
                name(outcome)
            );
        }
    }
    let parsed = DotParser::new(&format!("digraph {{\n{nodes}{edges}}}")).process();
    let parsed =
        parsed.map_err(|why| Error::new(Code::InvalidGraph, why, "Rename the graph's nodes."))?;
    let (mut builder, mut writer) = (GraphBuilder::new(), SVGWriter::new());
    builder.visit_graph(&parsed);
    builder.get().do_it(false, false, false, &mut writer);
    // Without a background, a dark page would swallow the labels.
    let background = "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n<defs>";
    Ok(writer.finalize().replacen("<defs>", background, 1))
}
