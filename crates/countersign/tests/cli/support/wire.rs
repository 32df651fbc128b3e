//! A turn, as each protocol spells it.

use serde_json::{Value, json};

use super::{Heard, Turn, merged};

pub(super) fn reply(heard: &Heard, turn: Turn) -> String {
    let in_path = heard.path.split("models/").nth(1).and_then(|rest| rest.split(':').next());
    let model = format!("served-{}", heard.body["model"].as_str().or(in_path).unwrap_or_default());
    let is_streamed = heard.body["stream"] == true || heard.path.contains("stream");
    let (is_broken, turn) = match turn {
        Turn::Broken => (true, Turn::Say("I will".into())),
        turn => (false, turn),
    };
    if heard.path.ends_with("/api/chat") {
        let lines = ollama_lines(turn, &model, is_streamed);
        return lines[..lines.len() - usize::from(is_broken)]
            .iter()
            .map(|line| format!("{line}\n"))
            .collect();
    }
    let (mut events, ending) = match &heard.path {
        path if path.contains("/messages") => (messages(turn, &model, is_streamed), 3),
        path if path.contains("/responses") => (responses(turn, &model, is_streamed), 1),
        path if path.contains("/models/") => (contents(turn, &model, is_streamed), 1),
        _ => (completions(turn, &model, is_streamed), 2),
    };
    if !is_streamed {
        return events[0].to_string()[..if is_broken { 9 } else { events[0].to_string().len() }]
            .to_owned();
    }
    events.truncate(events.len() - if is_broken { ending } else { 0 });
    let line = |event: &Value| match (event["type"].as_str(), event.as_str()) {
        (Some(kind), _) => format!("event: {kind}\ndata: {event}\n\n"),
        (_, text) => format!("data: {}\n\n", text.map_or(event.to_string(), String::from)),
    };
    events.iter().map(line).collect()
}

fn completions(turn: Turn, model: &str, is_streamed: bool) -> Vec<Value> {
    let (message, reason) = match turn {
        Turn::Say(text) => (json!({"content": text}), "stop"),
        Turn::CutOff(text) => (json!({"content": text}), "length"),
        Turn::Refuse(text) => (json!({"content": null, "refusal": text}), "stop"),
        Turn::Call(name, input) => {
            let function = json!({"name": name, "arguments": input.to_string()});
            (
                json!({"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}),
                "tool_calls",
            )
        }
        _ => unreachable!(),
    };
    let (message, usage) = (
        merged(message, json!({"role": "assistant"})),
        json!({"prompt_tokens": 100, "completion_tokens": 10}),
    );
    match is_streamed {
        false => vec![
            json!({"model": model, "choices": [{"message": message, "finish_reason": reason}], "usage": usage}),
        ],
        true => vec![
            json!({"model": model, "choices": [{"index": 0, "delta": message}]}),
            json!({"model": model, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}),
            json!("[DONE]"),
        ],
    }
}

fn messages(turn: Turn, model: &str, is_streamed: bool) -> Vec<Value> {
    let said = |text: String, reason| {
        (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), reason)
    };
    let (block, delta, stop_reason) = match turn {
        Turn::Say(text) => said(text, "end_turn"),
        Turn::CutOff(text) => said(text, "max_tokens"),
        Turn::Refuse(text) => said(text, "refusal"),
        Turn::Call(name, input) => (
            json!({"type": "tool_use", "id": "toolu_1", "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        _ => unreachable!(),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 10});
    let message = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage});
    if !is_streamed {
        return vec![merged(
            message,
            json!({"content": [{"type": "text", "text": delta["text"]}], "stop_reason": stop_reason}),
        )];
    }
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(turn: Turn, model: &str, is_streamed: bool) -> Vec<Value> {
    let message = |part| json!({"type": "message", "role": "assistant", "content": [part]});
    let (status, details) = match turn {
        Turn::CutOff(_) => ("incomplete", json!({"reason": "max_output_tokens"})),
        _ => ("completed", Value::Null),
    };
    let item = match turn {
        Turn::Say(text) | Turn::CutOff(text) => {
            message(json!({"type": "output_text", "text": text}))
        }
        Turn::Refuse(text) => message(json!({"type": "refusal", "refusal": text})),
        Turn::Call(name, input) => {
            json!({"type": "function_call", "call_id": "call_1", "name": name, "arguments": input.to_string()})
        }
        _ => panic!("not scripted for this protocol"),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 10, "total_tokens": 110});
    let response = json!({"id": "resp_1", "model": model, "status": status, "incomplete_details": details, "output": [item], "usage": usage});
    if !is_streamed {
        return vec![response];
    }
    vec![
        json!({"type": "response.created", "response": {"id": "resp_1"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": format!("response.{status}"), "response": response}),
    ]
}

fn ollama_lines(turn: Turn, model: &str, is_streamed: bool) -> Vec<Value> {
    let (text, reason) = match turn {
        Turn::Say(text) => (text, "stop"),
        Turn::CutOff(text) => (text, "length"),
        _ => panic!("not scripted for this protocol"),
    };
    let line = |text: &str| json!({"model": model, "message": {"content": text}, "done": false});
    let end =
        json!({"done": true, "done_reason": reason, "prompt_eval_count": 100, "eval_count": 10});
    if is_streamed {
        vec![line(&text), merged(line(""), end)]
    } else {
        vec![merged(line(&text), end)]
    }
}

fn contents(turn: Turn, model: &str, is_streamed: bool) -> Vec<Value> {
    let (part, reason) = match turn {
        Turn::Say(text) => (json!({"text": text}), "STOP"),
        Turn::CutOff(text) => (json!({"text": text}), "MAX_TOKENS"),
        Turn::Refuse(text) => (json!({"text": text}), "SAFETY"),
        Turn::Call(name, args) => (json!({"functionCall": {"name": name, "args": args}}), "STOP"),
        _ => unreachable!(),
    };
    let usage =
        json!({"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110});
    let event = |part, reason: Option<&str>| {
        let candidate =
            json!({"content": {"role": "model", "parts": [part]}, "finishReason": reason});
        json!({"candidates": [candidate], "modelVersion": model, "usageMetadata": usage})
    };
    match is_streamed {
        false => vec![event(part, Some(reason))],
        true => vec![event(part, None), event(json!({"text": ""}), Some(reason))],
    }
}
