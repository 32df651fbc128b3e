//! A fresh home and project for each test, and scripted models to go with them.

pub(crate) mod apis;
pub(crate) mod backlog_loop;
pub(crate) mod campaign;
pub(crate) mod clients;
pub(crate) mod docs;
pub(crate) mod images;
mod manual_worker;
mod model;
pub(crate) mod proxy;
mod ran;
pub(crate) mod result_schemas;
pub(crate) mod review;
mod runners;
mod server;
pub(crate) mod shop;
pub(crate) mod team;
pub(crate) mod token_service;
mod wire;
mod world;

pub(crate) use manual_worker::*;
pub(crate) use model::*;
pub(crate) use ran::*;
pub(crate) use server::*;
pub(crate) use testkit::setting;
pub(crate) use world::*;

/// The path in an environment variable that an ignored test needs.
pub(crate) fn needed(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; .ci/run shows how to set it"))
}

pub(crate) fn decoded(base64: &str) -> Vec<u8> {
    base64::Engine::decode(&base64::prelude::BASE64_STANDARD, base64).unwrap()
}

/// Waits for a minute or two at most.
#[track_caller]
pub(crate) fn eventually(holds: impl Fn() -> bool) {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(50));
    assert!((0..1200).any(|_| holds() || (pause(), false).1), "it did not happen");
}

/// The same numbers in each run, unless `COUNTERSIGN_TEST_SEED` chooses others.
pub(crate) struct Seeded(u64);

impl Seeded {
    pub(crate) fn new() -> Self {
        Self(setting("COUNTERSIGN_TEST_SEED", 1))
    }

    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((self.0 >> 40) * bound) >> 24
    }
}
