//! The ways of calling a model, against scripted stand-ins.

mod acp;
mod chat;
mod client_settings;
mod context_window;
mod grok;
mod logins;
mod ollama;
mod processes;
mod protocols;
mod providers;
mod proxies;
mod resending;
mod streams;
mod vendors;
