//! The process that runs a job, keeps its deadlines and publishes how it ended.

use std::fs;
use std::path::Path;
use std::time::Duration;

use countersign_core::Result;
use countersign_core::input::over_limit;
use countersign_files::write_atomically;
use countersign_sandbox::{Ending, Host, Running};

use super::files::{INPUT, JobEnd, JobState, LOG, REAP, RESULT, StoredOrder};

/// Runs the job in the folder `dir` to its end. If this process dies, the job's processes die too.
pub fn watch(host: &Host, dir: &Path) -> Result<()> {
    let stored = StoredOrder::read(dir)?;
    let end = match launch(host, dir, &stored) {
        Ok(running) => follow(running, dir, stored.result_bytes)
            .unwrap_or_else(|error| JobEnd::new(JobState::Failed, error)),
        Err(error) => JobEnd::new(JobState::NeverStarted, error),
    };
    end.publish(dir)
}

fn launch(host: &Host, dir: &Path, stored: &StoredOrder) -> Result<Running> {
    let StoredOrder { order, result_bytes, .. } = stored;
    let input = fs::read(dir.join(INPUT)).unwrap_or_default();
    // Nothing reads the input again, and a job without any has no such file.
    let _ = fs::remove_file(dir.join(INPUT));
    let program = host.find(order.program(), &order.workdir)?;
    host.users_own(&program, &order.workdir)
        .args(order.argv.iter().skip(1))
        .input(input)
        .keep(result_bytes.div_ceil(2))
        .timeout(Duration::from_secs(order.hard_secs))
        .idle(order.idle_secs.map(Duration::from_secs))
        .spawn()
}

/// Waits for the job to end, and stores its output.
fn follow(mut running: Running, dir: &Path, limit: usize) -> Result<JobEnd> {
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
            JobEnd { state: JobState::Done, exit_code: Some(0), detail: None }
        }
        ending @ Ending::Exited(code) => JobEnd {
            exit_code: Some(code),
            ..JobEnd::new(JobState::Failed, format!("it {ending}"))
        },
        _ if is_reaped() => JobEnd::new(JobState::Timeout, "it was reaped"),
        ending => JobEnd::new(JobState::Timeout, format!("it {ending}")),
    })
}
