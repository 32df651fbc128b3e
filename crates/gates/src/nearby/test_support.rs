//! Builds the compared inputs of a function that takes one number.

use countersign_runners::calls::{CallResult, Value};

use super::Compared;
use super::inputs::Input;

pub(super) struct Results(Vec<(Input, CallResult, CallResult)>);

impl Results {
    /// Each row is an input, and its results on the candidate and on the other side. A result is JSON,
    /// or else the class of an exception. The first input is a test's, and the others are made from it.
    pub(super) fn new(rows: &[(i64, &str, &str)]) -> Self {
        let mut results = Vec::new();
        for (position, (number, candidate, other)) in rows.iter().enumerate() {
            let arguments = vec![("0".to_owned(), Value::Integer(*number))];
            let input = Input { arguments, origin: 0, altered: (position > 0).then(|| vec![0]) };
            results.push((input, result(candidate), result(other)));
        }
        Self(results)
    }

    pub(super) fn compared(&self) -> Vec<Compared<'_>> {
        let mut compared = Vec::new();
        for (input, candidate, other) in &self.0 {
            compared.push(Compared { input, is_own: input.altered.is_none(), candidate, other });
        }
        compared
    }

    pub(super) fn input_of(compared: &Compared) -> i64 {
        compared.input.arguments[0].1.number().unwrap() as i64
    }
}

fn result(text: &str) -> CallResult {
    let value: Option<Value> = serde_json::from_str(text).ok();
    let raised = value.is_none().then(|| text.to_owned());
    CallResult {
        call: String::new(),
        value,
        raised,
        text: text.to_owned(),
        depends_on_runner: false,
    }
}
