//! A fresh home and project for each test, and scripted models to go with them.

mod model;
mod ran;
pub(crate) mod review;
mod runners;
mod server;
pub(crate) mod team;
mod wire;
mod world;

pub(crate) use model::*;
pub(crate) use ran::*;
pub(crate) use server::*;
pub(crate) use world::*;

/// The path in an environment variable that an ignored test needs.
pub(crate) fn needed(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; .ci/run shows how to set it"))
}

pub(crate) fn decoded(base64: &str) -> Vec<u8> {
    base64::Engine::decode(&base64::prelude::BASE64_STANDARD, base64).unwrap()
}
