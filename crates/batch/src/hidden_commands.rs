//! The names of the binary's hidden commands through which a campaign runs its shards.

/// The hidden command that calls [`serve_node`](crate::serve_node).
pub const NODE_COMMAND: &str = "batch-node";

/// The hidden command that calls [`serve_slot`](crate::serve_slot).
pub const SLOT_COMMAND: &str = "batch-slot";

/// The hidden command that runs a [`TaskShard`](crate::TaskShard).
pub const TASK_COMMAND: &str = "batch-task";
