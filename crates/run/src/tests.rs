//! Drives whole runs with fake adapters. Git and the gates are real, and nothing is contained.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use countersign_core::event::RunEvent;
use countersign_core::graph::Graph;
use countersign_core::input::Limits;
use countersign_core::purpose::Purpose;
use countersign_core::registry::{Model, Registry};
use countersign_core::state::RunStatus;
use countersign_core::{BlobStore, Code, Error, Result};
use countersign_ledger::Keyring;
use countersign_models::fake::FakeAdapter;
use countersign_models::{CallRequest, Packet, Vendors};
use countersign_sandbox::Host;
use countersign_session::calls::RetryPolicy;
use countersign_session::trust::TrustStore;
use countersign_session::{Environment, Session};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Run;
use crate::setup::{StartRequest, preview_run, start_run};
use crate::steps::audit_packets::audit_parts;

const FILE: &str = "answer.txt";

/// A project whose test fails until [`FILE`] says "right", and a session with two fake models.
struct Fixture {
    dir: TempDir,
    session: Session,
    models: Vec<Model>,
}

impl Fixture {
    /// `audit` makes the supervisor's reply to each audit packet. The worker always fixes the file.
    fn new(mut audit: impl FnMut(&Value) -> Result<String> + Send + 'static) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap();
        fs::create_dir(top.join("project")).unwrap();
        fs::write(top.join("project").join(FILE), "wrong\n").unwrap();
        let mut session = session_in(&top);
        let worker = FakeAdapter::install(&mut session.vendors, "worker", fix_the_file);
        let supervisor = FakeAdapter::install(&mut session.vendors, "supervisor", move |request| {
            if request.packet.purpose() == Purpose::PLAN {
                return Ok(json!({"plan": "Correct the file."}).to_string());
            }
            audit(&json!(request.packet))
        });
        Self { dir, session, models: vec![worker, supervisor] }
    }

    fn start(&self) -> Run<'_> {
        let task = json!({"objective": "Make it right", "test": ["grep", "-q", "right", FILE]});
        let request = StartRequest {
            rival: None,
            task: serde_json::from_value(task).unwrap(),
            here: self.dir.path().canonicalize().unwrap().join("project"),
            graph: Graph::default(),
            registry: Registry { models: self.models.clone() },
            worker: Some(self.models[0].id.clone()),
            supervisor: Some(self.models[1].id.clone()),
            no_sandbox: true,
            loop_entry: None,
        };
        start_run(&self.session, preview_run(&self.session, request).unwrap()).unwrap()
    }

    /// Drives a new run until it stops.
    fn drive(&self) -> Run<'_> {
        let mut run = self.start();
        run.drive().unwrap();
        run
    }

    /// Opens the record of `run` again, as a later command would, and drives it on.
    fn resume(&self, run: Run) -> Run<'_> {
        let dir = run.record().dir().to_owned();
        drop(run);
        let mut run = Run::open(&self.session, &dir).unwrap();
        run.drive().unwrap();
        run
    }
}

fn session_in(top: &Path) -> Session {
    let keys = Keyring::open(&top.join("keys"), None).unwrap();
    let variables = [
        ("PATH".into(), std::env::var_os("PATH").unwrap()),
        ("HOME".into(), top.join("home").into()),
    ];
    let environment = Environment {
        host: Host::new(variables, vec![top.join("keys")], &[], keys.key().detector()),
        limits: Limits::default(),
        work_dir: top.join("work"),
        own_dirs: Vec::new(),
        jobs_dir: top.join("jobs"),
        trust: TrustStore { dir: top.join("trust"), trusts_everything: false },
        progress: Arc::new(|_| {}),
    };
    Session {
        exams_dir: top.join("exams"),
        environment,
        keys,
        vendors: Vendors::with(&toml::Table::new()).unwrap(),
        retry_policy: RetryPolicy::default(),
        halt_files: vec![top.join("HALT-ALL")],
        runs_dir: top.join("runs"),
    }
}

fn fix_the_file(request: &CallRequest) -> Result<String> {
    let attempt = &json!(request.packet)["attempt"];
    fs::write(request.dirs.workdir.join(FILE), format!("right, at attempt {attempt}\n")).unwrap();
    Ok(json!({"status": "done"}).to_string())
}

fn pass(packet: &Value) -> Result<String> {
    let met = |criterion: &Value| json!({"id": criterion["id"], "met": true, "why": "It is so."});
    let criteria: Vec<Value> = packet["criteria"].as_array().unwrap().iter().map(met).collect();
    let evidence = [&packet["evidence"][0]];
    Ok(json!({"verdict": "PASS", "criteria": criteria, "evidence_refs": evidence}).to_string())
}

/// The purposes of the run's calls, in order.
fn calls(run: &Run) -> Vec<String> {
    run.state().all_calls().iter().map(|call| call.purpose.to_string()).collect()
}

/// The packet of the run's call with this index.
fn sent_packet(run: &Run, index: usize) -> Value {
    serde_json::from_slice(&run.record().get(&run.state().all_calls()[index].packet).unwrap())
        .unwrap()
}

#[test]
fn good_work_passes_and_the_record_keeps_the_adapters_traits() {
    let fixture = Fixture::new(pass);
    let run = fixture.resume(fixture.drive());
    assert_eq!(run.state().status(), RunStatus::Pass, "{:?}", run.state().blocker());
    assert_eq!(calls(&run), ["plan", "work", "audit"]);
    assert_eq!(run.state().setup().registry.models, fixture.models);
}

#[test]
fn work_that_is_sent_back_is_revised_and_then_passes() {
    let fixture = Fixture::new(|packet| {
        if packet["attempt"] != 1 {
            return pass(packet);
        }
        let finding = json!({"gate": "audit", "artifact": FILE, "evidence": "Terse.", "correction": "Say more."});
        Ok(json!({"verdict": "REVISE", "findings": [finding]}).to_string())
    });
    let run = fixture.drive();
    assert_eq!(run.state().status(), RunStatus::Pass, "{:?}", run.state().blocker());
    assert_eq!(calls(&run), ["plan", "work", "audit", "work", "audit"]);
    assert_eq!(sent_packet(&run, 3)["revision"]["findings"][0]["correction"], "Say more.");
}

#[test]
fn an_unreadable_audit_is_asked_for_once_more_and_then_blocks_the_run() {
    let fixture = Fixture::new(|_| Ok("Looks good to me. PASS".to_owned()));
    let run = fixture.drive();
    assert_eq!(run.state().status(), RunStatus::Blocked);
    assert_eq!(run.state().blocker().unwrap().code, Code::UnreadableReply);
    assert_eq!(calls(&run), ["plan", "work", "audit", "audit"]);
    assert!(sent_packet(&run, 3)["rejected"].as_str().unwrap().contains("no JSON object"));
    let entries = run.record().entries().iter();
    assert_eq!(entries.filter(|entry| matches!(entry.event, RunEvent::Refused(_))).count(), 2);
}

#[test]
fn a_resumed_run_asks_again_only_for_what_failed() {
    let mut is_logged_in = false;
    let fixture = Fixture::new(move |packet| {
        if std::mem::replace(&mut is_logged_in, true) {
            return pass(packet);
        }
        Err(Error::new(Code::Authentication, "not logged in", "Log in."))
    });
    let run = fixture.drive();
    assert_eq!(run.state().blocker().unwrap().code, Code::Authentication);
    let run = fixture.resume(run);
    assert_eq!(run.state().status(), RunStatus::Pass, "{:?}", run.state().blocker());
    assert_eq!(calls(&run), ["plan", "work", "audit", "audit"]);
}

#[test]
fn a_finished_call_is_not_repeated_after_a_crash() {
    let fixture = Fixture::new(pass);
    let mut run = fixture.start();
    run.plan(None).unwrap();
    run.route().unwrap();
    run.dispatch(None).unwrap();
    run.step(Run::run_gates).unwrap();

    // The audit is answered and recorded, and the controller is gone before it signs.
    let supervisor = &fixture.models[1];
    let packet: Packet = audit_parts(&run, supervisor, &[]).unwrap().remove(0).packet;
    let dirs = run.review_dirs(&run.state().attempt().unwrap().tree.clone().unwrap()).unwrap();
    run.ask(CallRequest::new(supervisor, &packet, &dirs), 0, |_, _, _| Ok(())).unwrap();
    assert_eq!(run.state().status(), RunStatus::PendingSupervisor);

    let run = fixture.resume(run);
    assert_eq!(run.state().status(), RunStatus::Pass, "{:?}", run.state().blocker());
    assert_eq!(calls(&run), ["plan", "work", "audit"]);
}
