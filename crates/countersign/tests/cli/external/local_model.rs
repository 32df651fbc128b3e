//! `llama-server`. The real one's model is too small to be right, so these assert the protocol
//! and the receipts, never what it says.

use serde_json::{Value, json};

use crate::support::*;

fn register(world: &World, id: &str, role: &str, file: &str) {
    let adapter = json!({
        "kind": "llama-cpp",
        "model": file,
        "program": needed("COUNTERSIGN_TEST_LLAMA_SERVER"),
        "max_steps": 2,
        "request": {"max_tokens": 400},
    });
    world.register(json!({"id": id, "roles": [role], "adapter": adapter}));
}

/// The receipts of the calls to `id`, each of which must name the file that was served.
fn receipts(world: &World, id: &str, file: &str) -> Vec<Value> {
    let digest = world.sh(&format!("sha256sum < {file} | cut -c -64"));
    let calls = world.cs(&["status"]).json["calls"].as_array().unwrap().clone();
    let calls: Vec<Value> = calls.into_iter().filter(|call| call["model"] == id).collect();
    for call in &calls {
        assert_eq!(
            (&call["served_models"], &call["cost_usd"]),
            (&json!([format!("sha256:{digest}")]), &json!(0.0)),
            "{call}"
        );
        assert!(
            call["input_tokens"].as_u64().unwrap() > 50
                && call["output_tokens"].as_u64().unwrap() > 0
        );
    }
    assert_eq!(world.cs(&["validate"]).code, 0);
    calls
}

#[test]
#[ignore = "needs llama-server and a GGUF file"]
fn a_real_server_plans_and_audits() {
    let (world, file) = (World::new(), needed("COUNTERSIGN_TEST_GGUF"));
    world.model("w", works(FIX));
    register(&world, "s", "supervisor", &file);
    let ran = world.run(json!({"max_worker_retries": 0}));
    let calls = receipts(&world, "s", &file);
    // The grammar bounds a plan, so even this model's can be read.
    assert!(ran.file("contract.json")["plan"].is_string());
    assert_eq!((&calls[0]["purpose"], &calls[1]["purpose"]), (&json!("plan"), &json!("audit")));
}

#[test]
#[ignore = "needs llama-server and a GGUF file"]
fn a_real_server_works() {
    let (world, file) = (World::new(), needed("COUNTERSIGN_TEST_GGUF"));
    register(&world, "w", "worker", &file);
    world.model("s", approves);
    world.run(json!({"max_worker_retries": 0}));
    assert_eq!(receipts(&world, "w", &file)[0]["purpose"], "work");
}

#[test]
#[ignore = "needs llama-server"]
fn a_file_that_is_no_model_blocks_the_run() {
    let world = World::new();
    world.model("w", works(FIX));
    register(&world, "s", "supervisor", &world.write(world.path("broken.gguf"), "not a model"));
    world.run(json!({})).blocked("adapter_failed").says("before it was ready");
}

#[test]
fn a_server_spins_briefly_unless_the_user_says_otherwise() {
    for (passed_on, spins) in [(json!([]), "1000"), (json!(["GOMP_SPINCOUNT"]), "77")] {
        let mut world = World::new();
        world.env.insert("GOMP_SPINCOUNT".into(), "77".into());
        let program = world.program("server", "#!/bin/sh\necho \"<$GOMP_SPINCOUNT>\"\n");
        let file = world.write(world.path("model.gguf"), "");
        let adapter =
            json!({"kind": "llama-cpp", "model": file, "program": program, "env": passed_on});
        world.model("w", works(FIX));
        world.register(json!({"id": "s", "roles": ["supervisor"], "adapter": adapter}));
        world.run(json!({})).blocked("adapter_failed").says(&format!("<{spins}>"));
    }
}
