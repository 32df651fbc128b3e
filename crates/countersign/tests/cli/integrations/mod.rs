//! The ways in from other tools: agents, git, GitHub and the shell.

mod agent_settings;
mod agents;
mod documented_commands;
mod git_hook;
mod github_action;
