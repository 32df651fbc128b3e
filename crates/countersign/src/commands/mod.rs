//! One function for each command.

mod action;
mod attest;
mod batch;
mod check;
mod cycle;
mod doctor;
mod drive;
pub(crate) mod files;
mod foreman;
mod gc;
mod generate;
mod graph;
mod halt;
mod interruption;
mod jobs;
mod key;
mod list;
mod notify;
mod report;
mod review;
mod setup;
mod sign;
mod signals;
mod start;
mod steps;
mod team;
mod trial;
mod trust;
mod work;

use countersign_batch::foreman::serve_helper;
use countersign_batch::{serve_node, serve_slot};
use countersign_core::Result;

use crate::agents::{SKILL, mcp, settings, stop};
use crate::args::{Command, Global, Hold, Hook};
use crate::config::{Config, Keyless};
use crate::output::Outcome;

pub(crate) fn run(command: Command, global: &Global) -> Result<Outcome> {
    // Loading makes the key, which the first of these do without.
    let config = || Config::load(global);
    match command {
        Command::Check(args) if args.supervisor.is_none() => check::alone(global, *args),
        Command::Validate(args) if !args.public_key.is_empty() => attest::validate(global, &args),
        Command::Jobs(action) => jobs::jobs(global, action),
        Command::WatchJob { dir } => jobs::watch(&dir),
        Command::AskPeer => review::ask_peer(global),
        Command::Slot { duty, number } => serve_slot(&duty, &number).map(Outcome::served),
        Command::Node { dir } => {
            serve_node(Keyless::load(global)?.environment, &dir).map(Outcome::served)
        }
        Command::ForemanHelper { socket } => {
            serve_helper(Keyless::load(global)?.environment, &socket).map(Outcome::served)
        }
        Command::Hook(Hook::Install { target, checking }) => {
            settings::install(&Keyless::load(global)?, &target, &checking)
        }
        Command::Hook(Hook::Remove(target)) => settings::remove(&Keyless::load(global)?, &target),
        Command::Hook(Hook::Run { project, checking }) => {
            Ok(stop::run(global, project.as_deref(), &checking))
        }
        Command::Mcp(args) => mcp::serve(global, args).map(Outcome::served),
        Command::Trust(args) => trust::trust(global, &args),
        Command::Skill => Ok(Outcome::file(SKILL.to_owned(), global.json)),
        Command::Completions { shell } => {
            Ok(Outcome::file(generate::completions(shell), global.json))
        }
        Command::Schema { name } => generate::schema(name.as_deref()),
        Command::Man { out } => generate::man(&out),
        Command::Report(args) => report::report(&config()?, &args),
        Command::TaskShard { dir } => batch::task_shard(&config()?, &dir),
        Command::Batch(args) => batch::batch(&config()?, args),
        Command::Supervise(args) => batch::supervise(&config()?, args),
        Command::Foreman(args) => foreman::foreman(&config()?, args),
        Command::SandboxTrial { targets } => trial::inside(&targets),
        Command::Review(args) => review::review(&config()?, &args),
        Command::Check(args) => check::audited(&config()?, *args),
        Command::Run(args) => drive::run(&config()?, args),
        Command::Loop(args) => cycle::run(&config()?, args),
        Command::Team(args) => team::team(&config()?, args),
        Command::Halt(args) => halt::halt(&config()?, args),
        Command::Gc(args) => gc::gc(&config()?, &args),
        Command::Init(args) => start::init(&config()?, args),
        Command::Resume(args) => drive::resume(&config()?, &args),
        Command::Plan(args) => {
            steps::take(&config()?, args.which.name(), |run| run.plan(args.plan))
        }
        Command::Route(which) => steps::take(&config()?, which.name(), |run| run.route()),
        Command::Packet(args) => steps::packet(&config()?, &args),
        Command::Verify(which) => steps::take(&config()?, which.name(), |run| run.verify()),
        Command::Audit(which) => steps::audit(&config()?, &which),
        Command::Sign(args) => sign::sign(&config()?, &args),
        Command::Hold(Hold::Resolve(answer)) => steps::resolve(&config()?, answer),
        Command::Hold(Hold::Reject(answer)) => steps::reject(&config()?, answer),
        Command::Status(which) => work::status(&config()?, &which),
        Command::Validate(args) => work::validate(&config()?, &args.which),
        Command::Note(args) => attest::note(&config()?, &args),
        Command::Action(args) => action::action(&config()?, args),
        Command::Apply(which) => steps::apply(&config()?, &which),
        Command::List(args) => Ok(list::list(&config()?, &args)),
        Command::Setup(args) => setup::setup(&config()?, &args),
        Command::Doctor(args) => doctor::doctor(&config()?, args),
        Command::Graph(args) => graph::draw(&config()?, &args),
        Command::Key(action) => key::key(&mut config()?, &action),
    }
}
