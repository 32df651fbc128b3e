//! `batch`, `supervise` and `foreman`: campaigns of many shards.

mod campaigns;
mod controls;
mod foreman;
mod kills;
