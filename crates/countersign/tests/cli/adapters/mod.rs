//! The ways of calling a model, against scripted stand-ins.

mod chat;
mod context_window;
mod logins;
mod processes;
mod providers;
mod vendors;
