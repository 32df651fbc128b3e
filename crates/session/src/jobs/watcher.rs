//! The process that runs a job, keeps its deadlines and publishes how it ended.

use std::fs;
use std::path::Path;
use std::time::Duration;

use countersign_core::Result;
use countersign_core::input::over_limit;
use countersign_files::write_atomically;
use countersign_sandbox::{Ending, Host, Running};

use super::{End, INPUT, JobState, LOG, REAP, RESULT, Stored, read_order};

/// `dir` is the job's folder. If this process dies, the job's processes die with it.
pub fn watch(host: &Host, dir: &Path) -> Result<()> {
    let stored = read_order(dir)?;
    let end = match launch(host, dir, &stored) {
        Ok(running) => follow(running, dir, stored.result_bytes)
            .unwrap_or_else(|error| End::of(JobState::Failed, error)),
        Err(error) => End::of(JobState::NeverStarted, error),
    };
    end.publish(dir)
}

fn launch(host: &Host, dir: &Path, Stored { order, result_bytes, .. }: &Stored) -> Result<Running> {
    let input = fs::read(dir.join(INPUT)).unwrap_or_default();
    // Nothing reads it again.
    let _ = fs::remove_file(dir.join(INPUT));
    let program = host.find(order.argv.first().map_or("", String::as_str), &order.workdir)?;
    host.users_own(&program, &order.workdir)
        .args(order.argv.iter().skip(1))
        .input(input)
        .keep(result_bytes.div_ceil(2))
        .timeout(Duration::from_secs(order.hard_secs))
        .idle(order.idle_secs.map(Duration::from_secs))
        .spawn()
}

fn follow(mut running: Running, dir: &Path, limit: usize) -> Result<End> {
    let is_reaped = || dir.join(REAP).exists();
    let output = running.finish_unless(Some(&is_reaped));
    if output.stderr.total() > 0 {
        write_atomically(&dir.join(LOG), &output.stderr.bytes())?;
    }
    Ok(match output.ending {
        Ending::Exited(0) if output.stdout.total() > limit as u64 => {
            return Err(over_limit("its output", "reply_bytes", limit));
        }
        Ending::Exited(0) => {
            write_atomically(&dir.join(RESULT), &output.stdout.bytes())?;
            End { state: JobState::Done, exit_code: Some(0), detail: None }
        }
        ending @ Ending::Exited(code) => {
            End { exit_code: Some(code), ..End::of(JobState::Failed, format!("it {ending}")) }
        }
        _ if is_reaped() => End::of(JobState::Timeout, "it was reaped"),
        ending => End::of(JobState::Timeout, format!("it {ending}")),
    })
}
