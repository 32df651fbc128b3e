//! `schema`, for the results of commands. Every other test checks its results against these.

use serde_json::json;

use crate::support::result_schemas::check;
use crate::support::*;

#[test]
fn a_results_schema_takes_a_real_result_and_refuses_a_damaged_one() {
    let world = World::new();
    let names = world.line("schema").json["results"].clone();
    assert!(names.as_array().unwrap().contains(&json!("results/check")));
    let schema = world.line("schema results/check").json;
    let result = world.check(FIX, "--static").json;
    assert_eq!(check(&schema, &schema, &result), Ok(()));

    for damage in [json!({"status": "FINE"}), json!({"files": [1]}), json!({"findings": [{}]})] {
        let damaged = merged(result.clone(), damage);
        assert!(check(&schema, &schema, &damaged).is_err(), "{damaged}");
    }
    assert!(check(&schema, &schema, &json!({})).is_err());
    world.line("schema results/nothing").failed("usage");
}
