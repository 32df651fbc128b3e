//! The ways of calling a model, against scripted stand-ins.

mod acp;
mod chat;
mod context_window;
mod grok;
mod ollama;
mod protocols;
mod proxies;
mod resending;
mod streams;
mod logins;
mod processes;
mod providers;
mod vendors;
