//! Calls to models: where they run, how they are retried, and their receipts.
//!
//! Every question goes through [`ask_model`]. A run brings its own [`Asker`], which writes its
//! ledger. Other workflows use [`ModelSandbox::ask`], or [`PlainAsker`] directly.

mod call_loop;
mod call_result;
mod model_sandbox;
mod plain_asker;
mod resend;
mod retry_policy;

pub use call_loop::{AskError, Asker, Rejection, ask_model};
pub use call_result::CallResult;
pub use model_sandbox::{ModelSandbox, sandbox};
pub use plain_asker::PlainAsker;
pub use retry_policy::RetryPolicy;
