//! Proves three things about a graph before a run may follow it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Graph, Node, Outcome, Step};
use crate::text::{list, name};
use crate::{Code, Error, FORMAT, Result};

const MAX_NODES: usize = 200;

fn invalid(message: String) -> Error {
    let hint = "Start from the built-in graph: `countersign graph --source graph.json` writes it.";
    Error::new(Code::InvalidGraph, message, hint)
}

/// Every node has exactly its kind's edges, and each leads somewhere.
pub(super) fn shape(graph: &Graph) -> Result<()> {
    if graph.v != FORMAT {
        return Err(invalid(format!("the graph has version {}, not {FORMAT}", graph.v)));
    }
    if graph.nodes.len() > MAX_NODES {
        return Err(invalid(format!("the graph has more than {MAX_NODES} nodes")));
    }
    if !graph.nodes.contains_key(&graph.start) {
        return Err(invalid(format!("`start` names `{}`, which is no node", graph.start)));
    }
    for (id, node) in &graph.nodes {
        let plain = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        if !plain || !(1..=40).contains(&id.len()) {
            return Err(invalid(format!("the node name {id:?} is not 1 to 40 of A-Z a-z 0-9 _ -")));
        }
        let wanted = node.kind.outcomes();
        if node.on.len() != wanted.len() || !wanted.iter().all(|each| node.on.contains_key(each)) {
            let edges = list(wanted.iter().map(name), 9);
            return Err(invalid(format!("the node `{id}` must have just these edges: [{edges}]")));
        }
        if let Some(target) = node.on.values().find(|target| !graph.nodes.contains_key(*target)) {
            return Err(invalid(format!("the node `{id}` leads to `{target}`, which is no node")));
        }
        if node.max_visits == Some(0) {
            return Err(invalid(format!("the node `{id}` has a `max_visits` of 0")));
        }
    }
    Ok(())
}

/// What a path has established so far.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Unplanned,
    NoWorker,
    /// There is a worker, and no candidate that still stands.
    Assigned,
    Worked,
    Gated,
    Audited,
}

fn requirement(step: Step, stage: Stage) -> Option<&'static str> {
    use Stage::*;
    let (met, lack) = match step {
        Step::Plan => (stage == Unplanned, "although the contract is already frozen"),
        Step::Route => (stage >= NoWorker, "before the plan"),
        Step::Work | Step::Retry | Step::Exclude => (stage >= Assigned, "without a routed worker"),
        Step::Gates => (stage >= Worked, "without new work to test"),
        Step::Audit => (stage >= Gated, "without passing the gates on new work"),
        Step::Pass => (stage == Audited, "without passing the gates and then the audit"),
        Step::Blocked => (true, ""),
    };
    (!met).then_some(lack)
}

fn after(outcome: Outcome) -> Stage {
    use Outcome::*;
    match outcome {
        Planned | Nobody | Excluded => Stage::NoWorker,
        Routed | Failed | SameModel | Revise | Blocked | Again | Exhausted => Stage::Assigned,
        Done => Stage::Worked,
        Passed => Stage::Gated,
        Pass => Stage::Audited,
    }
}

/// Walks every path, and checks that each node finds what it needs.
pub(super) fn order(graph: &Graph) -> Result<()> {
    let mut seen = BTreeSet::from([(&graph.start, Stage::Unplanned)]);
    let mut queue = VecDeque::from([(&graph.start, Stage::Unplanned, graph.start.clone())]);
    while let Some((id, stage, path)) = queue.pop_front() {
        let node = &graph.nodes[id];
        if let Some(lack) = requirement(node.kind, stage) {
            let kind = if node.kind == Step::Pass { "PASS".into() } else { name(&node.kind) };
            return Err(invalid(format!("the path {path} reaches {kind} {lack}")));
        }
        for (outcome, target) in &node.on {
            if seen.insert((target, after(*outcome))) {
                let path = format!("{path} -({})-> {target}", name(outcome));
                queue.push_back((target, after(*outcome), path));
            }
        }
    }
    let reached: BTreeSet<&String> = seen.into_iter().map(|(id, _)| id).collect();
    if let Some(id) = graph.nodes.keys().find(|id| !reached.contains(id)) {
        return Err(invalid(format!("no path reaches the node `{id}`")));
    }
    if !graph.nodes.values().any(|node| node.kind == Step::Pass) {
        return Err(invalid("the graph has no node of the kind `pass`".to_owned()));
    }
    Ok(())
}

/// The edges that a run could take any number of times. `again` uses up one of a worker's
/// retries and `excluded` one of the workers, and there are only so many of each.
fn unbounded_targets(node: &Node) -> impl Iterator<Item = &String> {
    let free = |outcome| !matches!(outcome, Outcome::Again | Outcome::Excluded);
    let edges = node.on.iter().filter(move |(o, _)| node.max_visits.is_none() && free(**o));
    edges.map(|(_, target)| target)
}

/// No cycle consists of unbounded edges alone.
pub(super) fn bounds(graph: &Graph) -> Result<()> {
    let mut left: BTreeMap<&String, &Node> = graph.nodes.iter().collect();
    loop {
        let leads_on = |node| unbounded_targets(node).any(|target| left.contains_key(target));
        let Some((&id, _)) = left.iter().find(|(_, node)| !leads_on(node)) else { break };
        left.remove(id);
    }
    // Each node that is left leads to another that is, so a walk must come round.
    let mut walk: Vec<&String> = Vec::new();
    let mut next = left.keys().next().copied();
    while let Some(id) = next {
        if let Some(from) = walk.iter().position(|seen| *seen == id) {
            let cycle: String = walk[from..].iter().map(|id| format!("{id} -> ")).collect();
            return Err(invalid(format!(
                "the loop {cycle}{id} has no bound; lead it through a `retry` or `exclude` node, \
                 or give one of its nodes `max_visits`"
            )));
        }
        walk.push(id);
        next = unbounded_targets(left[id]).find(|target| left.contains_key(target));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The built-in graph with one edge led elsewhere.
    fn rewired(node: &str, outcome: Outcome, target: &str) -> Graph {
        let mut graph = Graph::default();
        graph.nodes.get_mut(node).unwrap().on.insert(outcome, target.to_owned());
        graph
    }

    fn check(graph: Graph, expected: &str) {
        let error = graph.check().unwrap_err();
        assert!(error.message.contains(expected), "{error}");
    }

    #[test]
    fn only_a_passing_audit_may_lead_to_pass() {
        Graph::default().check().unwrap();
        for (id, node) in Graph::default().nodes {
            for outcome in node.on.into_keys().filter(|outcome| *outcome != Outcome::Pass) {
                check(rewired(&id, outcome, "pass"), "reaches PASS without");
            }
        }
    }

    #[test]
    fn the_audit_needs_gates_that_passed_on_the_latest_work() {
        check(rewired("work", Outcome::Done, "audit"), "without passing the gates");
        check(rewired("gates", Outcome::Failed, "audit"), "without passing the gates");
        check(rewired("audit", Outcome::Revise, "audit"), "without passing the gates");
        check(rewired("retry", Outcome::Again, "gates"), "without new work");
        check(rewired("retry", Outcome::Again, "plan"), "already frozen");
        check(rewired("exclude", Outcome::Excluded, "work"), "without a routed worker");
    }

    #[test]
    fn loops_need_a_bound() {
        check(rewired("retry", Outcome::Exhausted, "work"), "has no bound");
        check(rewired("retry", Outcome::Exhausted, "route"), "has no bound");
        check(rewired("route", Outcome::Nobody, "route"), "route -> route has no bound");
        let mut graph = rewired("gates", Outcome::Failed, "work");
        check(graph.clone(), "has no bound");
        graph.nodes.get_mut("work").unwrap().max_visits = Some(3);
        graph.check().unwrap();
    }

    #[test]
    fn edges_are_complete_and_lead_somewhere() {
        check(rewired("work", Outcome::Done, "nowhere"), "`nowhere`, which is no node");
        check(rewired("pass", Outcome::Done, "work"), "must have just these edges: []");
        check(rewired("audit", Outcome::Pass, "blocked"), "no path reaches the node `pass`");
        let mut graph = rewired("audit", Outcome::Pass, "blocked");
        graph.nodes.remove("pass");
        check(graph, "no node of the kind `pass`");
    }

    #[test]
    fn nodes_are_few_and_have_plain_names() {
        let with = |names: &[String]| {
            let mut graph = Graph::default();
            let node = graph.nodes["blocked"].clone();
            graph.nodes.extend(names.iter().map(|name| (name.clone(), node.clone())));
            graph
        };
        check(with(&["a_b-1".into()]), "no path reaches");
        for name in ["a b".into(), "a".repeat(41)] {
            check(with(&[name]), "the node name");
        }
        let room = MAX_NODES - Graph::default().nodes.len();
        let names = Vec::from_iter((0..=room).map(|number| number.to_string()));
        check(with(&names[1..]), "no path reaches");
        check(with(&names), "more than 200 nodes");
    }
}
