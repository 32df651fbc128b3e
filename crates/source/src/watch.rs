//! Writes the variant of a product's file in which the calls to its functions are recorded.

use std::path::Path;

use crate::languages::parse_source;

/// The text of the file with its functions handed to our loader. It is `None` if calls cannot be
/// recorded in the file's language.
pub fn with_watched_functions(path: &Path, bytes: &[u8]) -> Option<String> {
    // A file in another encoding would be damaged by being written again.
    str::from_utf8(bytes).ok()?;
    let file = parse_source(path, bytes)?;
    let splices = file.language.watch_functions(&file);
    if splices.is_empty() { None } else { Some(file.spliced(splices)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watched(path: &str, text: &str) -> Option<String> {
        with_watched_functions(Path::new(path), text.as_bytes())
    }

    #[test]
    fn python_names_what_the_top_of_the_file_declares() {
        let text = "import os\nf = g\nclass C:\n  def m(s): x = 1\nif os:\n  def h(): pass";
        let last_line = "__import__('countersign_calls').watch(\"a.py\", globals(), 'C f h')";
        assert_eq!(watched("a.py", text).unwrap(), format!("{text}\n{last_line}\n"));
    }

    #[test]
    fn javascript_keeps_its_first_lines_and_watches_each_form_of_function() {
        let text = "#!/usr/bin/env node\n'use strict';\nconst fs = require('fs'), f = (x) => x;\n\
                    export function g() {}\nclass C {}\nexports.h = memo(g);\nmodule.exports = { i() {} };";
        let edited = watched("a.js", text).unwrap();
        assert!(
            edited.starts_with("#!/usr/bin/env node\n// @ts-nocheck\n'use strict';\n;function")
        );
        for expected in [
            "g = countersignWatch('g', g);\nconst fs = require('fs'), f = countersignWatch(\"f\", (x) => x);",
            "class C {};countersignWatch('C', C);",
            "exports.h = countersignWatch(\"h\", memo(g));",
            "module.exports = countersignWatch(\"\", { i() {} });",
        ] {
            assert!(edited.contains(expected), "{expected} in {edited}");
        }
    }

    #[test]
    fn other_languages_and_encodings_are_left_alone() {
        assert_eq!(watched("a.go", "package a\nfunc F() {}"), None);
        assert_eq!(with_watched_functions(Path::new("a.py"), b"x = '\xe9'"), None);
    }
}
