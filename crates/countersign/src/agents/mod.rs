//! Countersign inside another agent: the stop hook, the MCP server and the skill. None of them can
//! sign, grant authority, resolve a hold or promote a foreman.

pub(crate) mod hook;
mod hook_fingerprint;
pub(crate) mod hook_settings;
mod hook_state;
pub(crate) mod mcp;
mod mcp_tools;

pub(crate) const SKILL: &str = include_str!("SKILL.md");
