//! The ways in from other tools: agents, git, GitHub and the shell.

mod agents;
mod documented_commands;
mod git_hook;
mod github_action;
