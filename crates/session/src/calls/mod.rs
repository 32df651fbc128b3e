//! Calls to models: where they run, how they are retried, and their receipts.

mod exchange;
mod model_sandbox;
mod retry_policy;

pub use exchange::{CallResult, call_with_retries};
pub use model_sandbox::{ModelSandbox, sandbox};
pub use retry_policy::{Next, RetryPolicy, RetryState, is_unfit, sleep_until};
