//! The ways of calling a model, against scripted stand-ins.

mod acp;
mod chat;
mod context_window;
mod processes;
mod vendors;
