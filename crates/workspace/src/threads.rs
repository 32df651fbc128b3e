//! A pass over a large tree keeps one core busy, and many do not depend on each other.

/// Does both at once.
pub fn both<A: Send, B>(aside: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|threads| {
        let (aside, here) = (threads.spawn(aside), here());
        (aside.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), here)
    })
}
