//! Proves three things about a graph before a run may follow it: it is complete, no path skips a
//! step that PASS needs, and no loop can go on for ever.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Graph, Node, NodeKind, StepOutcome};
use crate::text::{list, name};
use crate::{Code, Error, FORMAT, Result};

const MAX_NODES: usize = 200;

impl Graph {
    /// Refuses a graph that is incomplete, that could reach PASS without the gates and the
    /// audit, or that could loop for ever.
    pub fn check(&self) -> Result<()> {
        check_shape(self)?;
        check_order(self)?;
        check_loops(self)
    }
}

fn invalid(message: String) -> Error {
    let hint = "Start from the built-in graph: `countersign graph --source graph.json` writes it.";
    Error::new(Code::InvalidGraph, message, hint)
}

/// Checks that every node has exactly its kind's edges, and that each leads to a node. The other
/// two checks rely on that.
fn check_shape(graph: &Graph) -> Result<()> {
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
        let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        if !is_plain || !(1..=40).contains(&id.len()) {
            return Err(invalid(format!("the node name {id:?} is not 1 to 40 of A-Z a-z 0-9 _ -")));
        }
        let wanted = node.kind.outcomes();
        let has_all = wanted.iter().all(|outcome| node.on.contains_key(outcome));
        if !has_all || node.on.len() != wanted.len() {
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

/// What a path has established so far. Each stage after the first includes the contract.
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

/// What is wrong with taking `step` at `stage`, as the end of a sentence. It is `None` if nothing is.
fn unmet_requirement(step: NodeKind, stage: Stage) -> Option<&'static str> {
    use Stage::*;
    let (is_met, complaint) = match step {
        NodeKind::Plan => (stage == Unplanned, "although the contract is already frozen"),
        NodeKind::Route => (stage >= NoWorker, "before the plan"),
        NodeKind::Work | NodeKind::Retry | NodeKind::Exclude => {
            (stage >= Assigned, "without a routed worker")
        }
        NodeKind::Gates => (stage >= Worked, "without new work to test"),
        NodeKind::Audit => (stage >= Gated, "without passing the gates on new work"),
        NodeKind::Pass => (stage == Audited, "without passing the gates and then the audit"),
        NodeKind::Blocked => (true, ""),
    };
    if is_met { None } else { Some(complaint) }
}

fn stage_after(outcome: StepOutcome) -> Stage {
    use StepOutcome::*;
    match outcome {
        Planned | Nobody | Excluded => Stage::NoWorker,
        Routed | Failed | SameModel | Revise | Blocked | Again | Exhausted => Stage::Assigned,
        Done => Stage::Worked,
        Passed => Stage::Gated,
        Pass => Stage::Audited,
    }
}

/// Walks every path, and checks that each node finds what it needs.
fn check_order(graph: &Graph) -> Result<()> {
    let mut seen = BTreeSet::from([(&graph.start, Stage::Unplanned)]);
    let mut queue = VecDeque::from([(&graph.start, Stage::Unplanned, graph.start.clone())]);
    while let Some((id, stage, path)) = queue.pop_front() {
        let node = &graph.nodes[id];
        if let Some(complaint) = unmet_requirement(node.kind, stage) {
            let kind = if node.kind == NodeKind::Pass { "PASS".into() } else { name(&node.kind) };
            return Err(invalid(format!("the path {path} reaches {kind} {complaint}")));
        }
        for (outcome, target) in &node.on {
            let next_stage = stage_after(*outcome);
            if seen.insert((target, next_stage)) {
                let path = format!("{path} -({})-> {target}", name(outcome));
                queue.push_back((target, next_stage, path));
            }
        }
    }
    let reached: BTreeSet<&String> = seen.into_iter().map(|(id, _)| id).collect();
    if let Some(id) = graph.nodes.keys().find(|id| !reached.contains(id)) {
        return Err(invalid(format!("no path reaches the node `{id}`")));
    }
    if !graph.nodes.values().any(|node| node.kind == NodeKind::Pass) {
        return Err(invalid("the graph has no node of the kind `pass`".to_owned()));
    }
    Ok(())
}

/// The targets of the edges that a run could take any number of times. `again` uses up one of a
/// worker's retries and `excluded` one of the workers, and there are only so many of each.
fn unbounded_targets(node: &Node) -> impl Iterator<Item = &String> {
    let is_bounded = |outcome: &StepOutcome| {
        node.max_visits.is_some() || matches!(outcome, StepOutcome::Again | StepOutcome::Excluded)
    };
    node.on.iter().filter(move |(outcome, _)| !is_bounded(outcome)).map(|(_, target)| target)
}

/// Checks that no loop consists of unbounded edges alone.
fn check_loops(graph: &Graph) -> Result<()> {
    // A node with no unbounded edge to a remaining node is in no such loop, so it can be removed.
    let mut remaining: BTreeMap<&String, &Node> = graph.nodes.iter().collect();
    loop {
        let is_dead_end =
            |node| !unbounded_targets(node).any(|target| remaining.contains_key(target));
        let Some((&id, _)) = remaining.iter().find(|(_, node)| is_dead_end(node)) else { break };
        remaining.remove(id);
    }

    // Each remaining node leads to another, so a walk among them must come to one a second time.
    let mut walk: Vec<&String> = Vec::new();
    let mut next = remaining.keys().next().copied();
    while let Some(id) = next {
        if let Some(start) = walk.iter().position(|visited| *visited == id) {
            let cycle: String = walk[start..].iter().map(|id| format!("{id} -> ")).collect();
            return Err(invalid(format!(
                "the loop {cycle}{id} has no bound; lead it through a `retry` or `exclude` node, \
                 or give one of its nodes `max_visits`"
            )));
        }
        walk.push(id);
        next = unbounded_targets(remaining[id]).find(|target| remaining.contains_key(target));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The built-in graph with one edge led elsewhere.
    fn rewired(node: &str, outcome: StepOutcome, target: &str) -> Graph {
        let mut graph = Graph::default();
        graph.nodes.get_mut(node).unwrap().on.insert(outcome, target.to_owned());
        graph
    }

    #[track_caller]
    fn assert_refused(graph: Graph, expected: &str) {
        let error = graph.check().unwrap_err();
        assert!(error.message.contains(expected), "{error}");
    }

    #[test]
    fn only_a_passing_audit_may_lead_to_pass() {
        Graph::default().check().unwrap();
        for (id, node) in Graph::default().nodes {
            for outcome in node.on.into_keys().filter(|outcome| *outcome != StepOutcome::Pass) {
                assert_refused(rewired(&id, outcome, "pass"), "reaches PASS without");
            }
        }
    }

    #[test]
    fn the_audit_needs_gates_that_passed_on_the_latest_work() {
        assert_refused(rewired("work", StepOutcome::Done, "audit"), "without passing the gates");
        assert_refused(rewired("gates", StepOutcome::Failed, "audit"), "without passing the gates");
        assert_refused(rewired("audit", StepOutcome::Revise, "audit"), "without passing the gates");
        assert_refused(rewired("retry", StepOutcome::Again, "gates"), "without new work");
        assert_refused(rewired("retry", StepOutcome::Again, "plan"), "already frozen");
        assert_refused(
            rewired("exclude", StepOutcome::Excluded, "work"),
            "without a routed worker",
        );
    }

    #[test]
    fn loops_need_a_bound() {
        assert_refused(rewired("retry", StepOutcome::Exhausted, "work"), "has no bound");
        assert_refused(rewired("retry", StepOutcome::Exhausted, "route"), "has no bound");
        assert_refused(
            rewired("route", StepOutcome::Nobody, "route"),
            "route -> route has no bound",
        );
        let mut graph = rewired("gates", StepOutcome::Failed, "work");
        assert_refused(graph.clone(), "has no bound");
        graph.nodes.get_mut("work").unwrap().max_visits = Some(3);
        graph.check().unwrap();
    }

    #[test]
    fn edges_are_complete_and_lead_somewhere() {
        assert_refused(
            rewired("work", StepOutcome::Done, "nowhere"),
            "`nowhere`, which is no node",
        );
        assert_refused(
            rewired("pass", StepOutcome::Done, "work"),
            "must have just these edges: []",
        );
        assert_refused(
            rewired("audit", StepOutcome::Pass, "blocked"),
            "no path reaches the node `pass`",
        );
        let mut graph = rewired("audit", StepOutcome::Pass, "blocked");
        graph.nodes.remove("pass");
        assert_refused(graph, "no node of the kind `pass`");
    }

    #[test]
    fn nodes_are_few_and_have_plain_names() {
        let with_nodes = |names: &[String]| {
            let mut graph = Graph::default();
            let node = graph.nodes["blocked"].clone();
            graph.nodes.extend(names.iter().map(|name| (name.clone(), node.clone())));
            graph
        };
        assert_refused(with_nodes(&["a_b-1".into()]), "no path reaches");
        for name in ["a b".into(), "a".repeat(41)] {
            assert_refused(with_nodes(&[name]), "the node name");
        }
        let room = MAX_NODES - Graph::default().nodes.len();
        let names = Vec::from_iter((0..=room).map(|number| number.to_string()));
        assert_refused(with_nodes(&names[1..]), "no path reaches");
        assert_refused(with_nodes(&names), "more than 200 nodes");
    }
}
