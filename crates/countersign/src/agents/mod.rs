//! Countersign inside another agent: the stop hook, the MCP server and the skill. None of them can
//! sign, grant authority, resolve a hold or promote a foreman.

pub(crate) mod hook;
mod hook_check;
mod hook_fingerprint;
pub(crate) mod hook_settings;
mod hook_state;
mod json_settings;
pub(crate) mod mcp;
pub(crate) mod mcp_settings;
mod mcp_tools;
mod settings_file;
mod worktrees;

pub(crate) const SKILL: &str = include_str!("SKILL.md");
