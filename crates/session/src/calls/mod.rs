//! Calls to models: where they run, how they are retried, and their receipts.

mod call_loop;
mod exchange;
mod model_sandbox;
mod plain_asker;
mod retry_policy;

pub use call_loop::{AskError, Asker, Rejection, ask_model};
pub use exchange::CallResult;
pub use model_sandbox::{ModelSandbox, sandbox};
pub use plain_asker::PlainAsker;
pub use retry_policy::RetryPolicy;
