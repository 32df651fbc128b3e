//! Puts the tests of one version of a file into another, for the files that hold both product
//! and tests: sources with inline tests, and manifests.

use std::path::Path;

use serde_json::Value;

use crate::syntax::{File, Language, Node};
use crate::token::{Token, essence};

/// The keys of each manifest that say how tests run.
const TEST_KEYS: [(&str, &str); 3] = [
    ("package.json", "/scripts /config /jest /vitest /mocha /ava /c8 /nyc /babel /wireit"),
    ("pyproject.toml", "/tool/pytest /tool/coverage /tool/tox /project/entry-points/pytest11"),
    (
        "Cargo.toml",
        "/test /package/autotests /lib/test /lib/doctest /lib/harness /bin/0/test /profile/test \
         /workspace/default-members",
    ),
];

/// `product` with the tests of `donor`, or `None` if it has just those tests already.
pub fn with_tests_of(path: &Path, product: &[u8], donor: &[u8]) -> Option<String> {
    match TEST_KEYS.iter().find(|(name, _)| path.ends_with(name)) {
        Some((name, keys)) => manifest(name.ends_with(".json"), keys, product, donor),
        None => {
            let says = |bytes: &[u8], word: &str| {
                bytes.windows(word.len()).any(|part| part == word.as_bytes())
            };
            let could_differ =
                ["test", "expect("].iter().any(|word| says(product, word) || says(donor, word));
            let parse = |bytes| File::parse(path, bytes);
            let (product, donor) = could_differ.then(|| parse(product).zip(parse(donor)))??;
            if product.language == Language::Rust {
                rust(&product, &donor)
            } else {
                bodies(&product, &donor)
            }
        }
    }
}

fn manifest(is_json: bool, keys: &str, product: &[u8], donor: &[u8]) -> Option<String> {
    let read = |bytes| -> Option<Value> {
        let text = str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
        if is_json { serde_json::from_str(text).ok() } else { toml::from_str(text).ok() }
    };
    let donor_text = String::from_utf8_lossy(donor);
    let donor = read(donor)?;
    // Its runner may accept what cannot be read here, so the whole manifest is swapped.
    let Some(before) = read(product) else {
        return (!product.is_empty()).then(|| donor_text.into_owned());
    };
    let mut after = before.clone();
    for key in keys.split_whitespace().filter(|key| before.pointer(key) != donor.pointer(key)) {
        let (parents, last) = key.rsplit_once('/')?;
        let table = parents.split('/').skip(1).try_fold(&mut after, |table, name| match table {
            Value::Array(items) => items.first_mut(),
            Value::Object(table) => Some(table.entry(name).or_insert(serde_json::json!({}))),
            _ => None,
        });
        match (table.and_then(Value::as_object_mut), donor.pointer(key)) {
            (Some(table), Some(value)) => drop(table.insert(last.to_owned(), value.clone())),
            (Some(table), None) => drop(table.shift_remove(last)),
            (None, _) => {}
        }
    }
    // Tests keep the dependencies that they had, and a feature cannot be switched off to lose them.
    for key in ["/dev-dependencies", "/features/default"] {
        match (after.pointer_mut(key), donor.pointer(key)) {
            (Some(Value::Object(ours)), Some(Value::Object(theirs))) => {
                for (name, spec) in theirs {
                    ours.entry(name).or_insert(spec.clone());
                }
            }
            (Some(Value::Array(ours)), Some(Value::Array(theirs))) => {
                let exists = |name: &&Value| {
                    name.as_str().is_some_and(|name| before["features"].get(name).is_some())
                };
                let lost: Vec<Value> =
                    theirs.iter().filter(exists).filter(|n| !ours.contains(n)).cloned().collect();
                ours.extend(lost);
            }
            _ => {}
        }
    }
    match after == before {
        true => None,
        false if is_json => serde_json::to_string_pretty(&after).ok(),
        false => toml::to_string(&after).ok(),
    }
}

/// In other languages, tests seldom share a file with the product. Only edited ones are swapped.
fn bodies(product: &File, donor: &File) -> Option<String> {
    let (ours, theirs) = (product.tests(), donor.tests());
    let swaps = theirs.iter().filter(|test| !test.assertions.is_empty()).filter_map(|test| {
        let own = ours.iter().find(|own| (&own.name, &own.groups) == (&test.name, &test.groups))?;
        let text = || donor.text[test.node.full_range()].to_owned();
        (own.essence != test.essence || own.is_disabled() != test.is_disabled())
            .then(|| (own.node.full_range(), text()))
    });
    Some(swaps.collect::<Vec<_>>())
        .filter(|swaps| !swaps.is_empty())
        .map(|swaps| product.spliced(swaps))
}

/// The modules and `impl` blocks around an item, by their headings.
fn home(item: Node) -> Vec<Vec<Token>> {
    let around = item.ancestors().filter(|above| above.is("mod_item impl_item trait_item"));
    let heading = |above: Node| above.tokens().into_iter().take_while(|t| !t.is("{")).collect();
    around.map(heading).collect()
}

fn rust(product: &File, donor: &File) -> Option<String> {
    let (ours, theirs) = (product.test_items(), donor.test_items());
    let gist = |items: &[Node]| -> Vec<Vec<Token>> {
        let parts = items.iter().flat_map(|item| item.attributes().into_iter().chain([*item]));
        parts.map(|part| essence(&part.tokens())).collect()
    };
    if gist(&ours) == gist(&theirs) {
        return None;
    }
    // A test that has lost its attribute would clash with the one that comes back.
    let clashes = |node: &Node| {
        node.is("function_item mod_item")
            && theirs.iter().any(|item| {
                (item.kind(), item.name()) == (node.kind(), node.name())
                    && home(*item) == home(*node)
            })
    };
    let clashing = product.root().walk(|node| node.is_function()).filter(clashes);
    let mut splices: Vec<_> = ours
        .iter()
        .copied()
        .chain(clashing)
        .map(|item| (item.full_range(), String::new()))
        .collect();
    let blocks: Vec<Node> =
        product.root().descendants().filter(|n| n.is("declaration_list")).collect();
    for item in theirs {
        let block = blocks.iter().find(|block| home(**block) == home(item));
        let at = block.map_or(product.text.len(), |block| block.range().end - 1);
        let end = if item.is("macro_invocation") && item.text().ends_with(')') { ";" } else { "" };
        splices.push((at..at, format!("\n{}{end}\n", &donor.text[item.full_range()])));
    }
    Some(product.spliced(splices))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(path: &str, product: &str, donor: &str) -> Option<String> {
        let grafted = with_tests_of(path.as_ref(), product.as_bytes(), donor.as_bytes())?;
        Some(grafted.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn inline_rust_tests_are_swapped_and_the_code_stays() {
        let old = "fn f() {1} mod m { #[test] fn t() {} } #[cfg(test)] mod tests { fn old() {} }";
        let new = "fn f() {2} mod m { fn t() {} } #[cfg(any())] mod tests { fn new() {} }";
        assert_eq!(
            check("a.rs", new, old).unwrap(),
            "fn f() {2} mod m { #[test] fn t() {} } #[cfg(test)] mod tests { fn old() {} }"
        );
        assert_eq!(check("a.rs", &old.replace("{1}", "{2} // note\n"), old), None);
    }

    #[test]
    fn an_edited_test_beside_python_code_is_swapped() {
        let file = |code, expected| {
            format!("def f():\n  return {code}\ndef test_f():\n  assert f() == {expected}")
        };
        let expected = "def f(): return 2 def test_f(): assert f() == 1";
        assert_eq!(check("a.py", &file(2, 2), &file(1, 1)).unwrap(), expected);
        assert_eq!(check("a.py", &file(2, 1), &file(1, 1)), None);
    }

    #[test]
    fn a_manifest_keeps_all_but_its_test_settings() {
        let (old, new) = (r#"{"scripts": {"test": "jest"}}"#, r#"{"version": "2", "jest": {}}"#);
        let expected = r#"{ "version": "2", "scripts": { "test": "jest" } }"#;
        assert_eq!(check("package.json", new, old).unwrap(), expected);
        let unreadable = r#"{"scripts": {"test": "true"}, "x": "\ud800"}"#;
        assert_eq!(check("package.json", unreadable, old).unwrap(), old);
        let new = "[package]\nversion = \"2\"\n[lib]\ntest = false\n";
        assert_eq!(check("Cargo.toml", new, "").unwrap(), "[package] version = \"2\" [lib]");
        assert_eq!(check("pyproject.toml", "[project]\nversion = \"2\"", ""), None);
    }
}
