//! Finds the file behind a name that an interpreter completes, as in `node verify`.

use std::path::PathBuf;

use countersign_core::Result;
use countersign_files::normalize;
use countersign_source::program_name;
use serde_json::Value;

use super::scan::{Caller, Scan};

/// What Node.js and its TypeScript loaders add to a name, in the order in which they try it.
#[rustfmt::skip]
const NODE_ENDINGS: [&str; 8] =
    [".js", ".cjs", ".mjs", ".ts", "/index.js", "/index.cjs", "/index.mjs", "/index.ts"];

impl Scan<'_> {
    /// The name of the file that `program` loads for `word`. That is `word` itself if a file has
    /// this name, or if none is found.
    pub(super) fn completed_name(
        &mut self,
        program: &str,
        word: &str,
        caller: &Caller,
    ) -> Result<String> {
        if word.starts_with('-') || word.contains('*') || !self.files(word, caller).is_empty() {
            return Ok(word.to_owned());
        }
        let mut tried = vec![word.to_owned()];
        for name in self.completions(program, word.trim_end_matches('/'), caller)? {
            if !self.files(&name, caller).is_empty() {
                // A new file with one of the earlier names would be loaded in this one's place.
                let path = |name: &String| normalize(&caller.folders[0].join(name));
                let earlier: Vec<PathBuf> = tried.iter().map(path).collect();
                self.found.judges.extend(earlier.into_iter().filter(|it| it.file_name().is_some()));
                return Ok(name);
            }
            tried.push(name);
        }
        Ok(word.to_owned())
    }

    fn completions(&self, program: &str, word: &str, caller: &Caller) -> Result<Vec<String>> {
        Ok(match program_name(program) {
            "python" | "pypy" => vec![format!("{word}/__main__.py")],
            "ruby" | "rspec" => vec![format!("{word}.rb")],
            "node" | "tsx" | "ts-node" | "mocha" | "ava" | "tap" | "tape" | "jasmine" => {
                let mut names = Vec::from(NODE_ENDINGS.map(|ending| format!("{word}{ending}")));
                let manifests = self.files(&format!("{word}/package.json"), caller);
                for (_, text) in self.tree.texts(&manifests)? {
                    let manifest: Value = serde_json::from_str(&text).unwrap_or_default();
                    if let Some(main) = manifest["main"].as_str() {
                        let first_index = names.iter().position(|it| it.ends_with("/index.js"));
                        names.insert(first_index.unwrap_or(0), format!("{word}/{main}"));
                    }
                }
                names
            }
            _ => Vec::new(),
        })
    }
}
