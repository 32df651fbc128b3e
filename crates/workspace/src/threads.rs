//! Runs two jobs at once. A pass over a large tree keeps one core busy, and many do not depend on
//! each other.

/// Runs `first` in a new thread and `second` in this one, and returns both results.
pub fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|threads| {
        let first = threads.spawn(first);
        let second = second();
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}
