//! Has the counts of Rust's lines read, by a process that is contained as the tests were.

use std::path::Path;
use std::time::Duration;

use countersign_core::{IoContext, Result};
use countersign_runners::{Instrumentation, READ_COUNTS_COMMAND};
use countersign_workspace::Checkout;

use super::launcher::CommandLauncher;

impl CommandLauncher<'_> {
    /// Does nothing if the run has left no counts. If they cannot be read, the files are reported
    /// as not measured.
    pub(super) fn read_line_counts(
        &self,
        copy: &Checkout,
        instrumentation: &Instrumentation,
    ) -> Result<()> {
        let Some(request) = instrumentation.counts_to_read() else { return Ok(()) };
        let program = std::env::current_exe().at("find", Path::new("the countersign program"))?;
        let mut policy = self.test_access(copy)?.policy;
        policy.overlays = self.build_cache.overlays(copy);
        policy.read.extend([program.clone(), instrumentation.readable_folder().to_owned()]);
        // Cargo's output may be in a folder that the user has granted.
        policy.read.extend(self.settings.sandbox.write.iter().cloned());
        policy.write.push(instrumentation.writable_folder().to_owned());
        let output = self
            .host
            .contained(self.sandbox, policy, &program, &copy.workdir(), copy.scratch())?
            .args([READ_COUNTS_COMMAND, &request.to_string_lossy()])
            .timeout(Duration::from_secs(self.settings.command_timeout_secs))
            .run()?;
        tracing::debug!(ending = %output.ending, elapsed = ?output.elapsed, "Rust's counts were read");
        Ok(())
    }
}
