//! Countersign inside another agent: the stop hook, the MCP server and the skill. None of them can
//! sign, grant authority, resolve a hold or promote a foreman.

pub(crate) mod mcp;
pub(crate) mod settings;
pub(crate) mod stop;

pub(crate) const SKILL: &str = include_str!("SKILL.md");
