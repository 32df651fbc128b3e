//! One function for each command. It turns arguments into a request to a library, and what comes
//! back into a result and a summary.

mod backlog_loop;
mod batch;
mod check;
mod exam;
mod generate;
mod graph;
mod halt;
mod jobs;
mod records;
mod resume;
mod review;
mod run;
mod setup;
mod support;
mod team;

use countersign_batch::foreman::serve_helper;
use countersign_batch::{serve_node, serve_slot};
use countersign_core::{IoContext, Result};

use crate::agents::{SKILL, hook, hook_settings, mcp, mcp_settings};
use crate::args::{Command, GlobalArgs, HookCommand, McpCommand};
use crate::config::{Config, KeylessConfig};
use crate::output::CommandOutput;

pub(crate) fn execute(command: Command, global: &GlobalArgs) -> Result<CommandOutput> {
    // Loading the whole configuration makes the key, so only the commands that need it do so.
    let config = || Config::load(global);
    let keyless = || KeylessConfig::load(global);
    let served = |result: Result<()>| result.map(|()| CommandOutput::nothing());
    match command {
        Command::Run(args) => run::start::run(&config()?, args),
        Command::Init(args) => run::start::init(&config()?, args),
        Command::Resume(args) => resume::resume(&config()?, &args),
        Command::Plan(args) => run::steps::plan(&config()?, args),
        Command::Route(which) => run::steps::route(&config()?, &which),
        Command::Packet(args) => run::steps::packet(&config()?, &args),
        Command::Verify(which) => run::steps::verify(&config()?, &which),
        Command::Audit(which) => run::steps::audit(&config()?, &which),
        Command::Sign(args) => run::sign::sign(&config()?, &args),
        Command::Hold(command) => run::steps::hold(&config()?, command),
        Command::Action(command) => run::steps::action(&config()?, command),
        Command::Apply(args) => run::apply::apply(&config()?, &args),
        Command::Check(args) => check::check(global, *args),

        Command::Status(which) => records::status::status(&config()?, &which),
        Command::List(args) => Ok(records::list::list(&config()?, &args)),
        Command::Validate(args) if args.public_key.is_empty() => {
            records::validate::validate(&config()?, &args.which)
        }
        Command::Validate(args) => records::attestation::validate(&keyless()?, &args),
        Command::Note(args) => records::attestation::note(&config()?, &args),
        Command::Report(args) => records::report::report(&config()?, &args),
        Command::Gc(args) => records::gc::gc(&config()?, &args),

        Command::Loop(command) => backlog_loop::execute(&config()?, command),
        Command::Halt(args) => halt::halt(&config()?, args),
        Command::Review(args) => review::review(&config()?, &args),
        Command::Team(command) => team::execute(&config()?, command),
        Command::Batch(command) => batch::campaign::execute(&config()?, command),
        Command::Supervise(args) => batch::supervise::supervise(&config()?, args),
        Command::Foreman(args) => batch::foreman::execute(&config()?, args),
        Command::Jobs(command) => jobs::execute(&keyless()?, command),

        Command::Setup(args) => setup::registry::setup(&config()?, &args),
        Command::Doctor(args) => setup::doctor::doctor(&config()?, args),
        Command::Exam(args) => exam::exam(&config()?, &args),
        Command::Trust(args) => setup::trust::trust(keyless()?, &args),
        Command::Key(command) => setup::key::execute(&mut config()?.session.keys, &command),
        Command::Graph(args) => graph::draw(&config()?, &args),
        Command::Schema { name } => generate::schema(name.as_deref()),
        Command::Completions { shell } => Ok(generate::completions(shell, global)),
        Command::Man { out } => generate::man(&out),

        Command::Skill => Ok(CommandOutput::text_file(SKILL.to_owned(), global)),
        Command::Mcp { command: None, server } => served(mcp::serve(global, server)),
        Command::Mcp { command: Some(McpCommand::Install(args)), .. } => {
            mcp_settings::install(&config()?, &args)
        }
        Command::Hook(HookCommand::Install { target, checking }) => {
            hook_settings::install(&keyless()?, &target, &checking)
        }
        Command::Hook(HookCommand::Remove(target)) => hook_settings::remove(&keyless()?, &target),
        Command::Hook(HookCommand::Run { project, checking }) => {
            Ok(hook::run(global, project.as_deref(), &checking))
        }

        // Other processes of ours start these.
        Command::SandboxTrial { targets } => setup::sandbox_trial::try_targets(&targets),
        Command::WatchJob { dir } => jobs::watch(&dir),
        Command::ReadLineCounts { request } => {
            served(countersign_runners::mark_counted_lines(&request).at("read", &request))
        }
        Command::AskPeer => review::ask_peer(global),
        Command::TaskShard { dir } => batch::task_shard::run(&config()?, &dir),
        Command::Slot { duty, number } => served(serve_slot(&duty, &number)),
        Command::Node { dir } => served(serve_node(keyless()?.environment, &dir)),
        Command::ForemanHelper { socket } => served(serve_helper(keyless()?.environment, &socket)),
    }
}
