//! The real Ollama. Its model is too small to be right, so these assert the protocol and the
//! receipts, never what it says.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::*;

/// A server of the world's own, which has the model `tiny`. That was trained with 8,192 tokens.
struct Ollama {
    program: String,
    server: Child,
}

impl Ollama {
    fn start(world: &mut World) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        world.set("OLLAMA_HOST", &address.to_string());
        world.set("OLLAMA_NO_CLOUD", "1");
        let program = needed("COUNTERSIGN_TEST_OLLAMA");
        let mut command = world.command(&program);
        let server =
            command.arg("serve").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let ollama = Self { program, server };
        eventually(|| TcpStream::connect(address).is_ok());
        let file = world.write("../Modelfile", format!("FROM {}", needed("COUNTERSIGN_TEST_GGUF")));
        world.sh(&format!("{} create tiny -f {file}", ollama.program));
        ollama
    }

    /// The context with which the model is loaded.
    fn has_loaded(&self, world: &World, tokens: &str) -> bool {
        world.sh(&format!("{} ps", self.program)).split_whitespace().any(|word| word == tokens)
    }
}

impl Drop for Ollama {
    /// The server ends its runners only if it is asked to stop, and not killed.
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.server), Signal::TERM);
        let _ = self.server.wait();
    }
}

fn first_call(world: &World, purpose: &str) -> Value {
    let calls = world.line("status").json["calls"].take();
    let call = calls.as_array().unwrap().iter().find(|call| call["purpose"] == purpose).unwrap();
    assert_eq!(call["served_models"], json!(["tiny"]), "{call}");
    assert!(call["input_tokens"].as_u64() > Some(50) && call["output_tokens"].as_u64() > Some(0));
    call.clone()
}

#[test]
#[ignore = "needs Ollama and a GGUF file"]
fn it_works_with_the_context_that_is_asked_for_up_to_the_models_own() {
    let mut world = World::new();
    let ollama = Ollama::start(&mut world);
    world.model("s", approves);
    for (id, asked, loaded) in [("w1", 3000, "3000"), ("w2", 100_000, "8192")] {
        let request = json!({"options": {"num_predict": 20}});
        let adapter = json!({"kind": "ollama", "model": "tiny", "context_tokens": asked, "max_steps": 1, "request": request});
        world.register(json!({"id": id, "roles": ["worker"], "adapter": adapter}));
        world.cs(&["run", "--task", &world.task(json!({"max_worker_retries": 0})), "--worker", id]);
        first_call(&world, "work");
        assert!(ollama.has_loaded(&world, loaded), "{id}");
    }
    let long = json!({"objective": "Fix the total. ".repeat(3000)});
    world
        .cs(&["run", "--task", &world.task(long), "--worker", "w2"])
        .blocked("limit_exceeded")
        .says("(8192)");
}

#[test]
#[ignore = "needs Ollama and a GGUF file"]
fn a_plan_that_reaches_its_limit_is_called_that_in_each_of_its_three_protocols() {
    let mut world = World::new();
    let _ollama = Ollama::start(&mut world);
    world.model("w", works(FIX));
    let url = format!("http://{}/v1", world.env["OLLAMA_HOST"]);
    for (kind, request) in [
        ("ollama", json!({"options": {"num_predict": 3}})),
        ("openai", json!({"max_tokens": 3})),
        ("openai-responses", json!({"max_output_tokens": 3})),
    ] {
        let adapter = json!({"kind": kind, "base_url": url, "model": "tiny", "context_tokens": 4096, "request": request});
        world.register(json!({"id": kind, "roles": ["supervisor"], "adapter": adapter}));
        world
            .line(&format!("run Fix --supervisor {kind}"))
            .blocked("unreadable_reply")
            .says("its limit of tokens");
        assert_eq!(first_call(&world, "plan")["output_tokens"], 3);
    }
}
