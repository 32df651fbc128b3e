//! Pins the base's line-ending rules, so that no `.gitattributes` of a candidate can hide a
//! diff or make the stored bytes differ from the tested ones.
//!
//! The result goes into `info/attributes`, which outranks every file in a working tree.

use std::fmt::Write;
use std::path::Path;

const LINE_ENDINGS: [&str; 3] = ["text", "eol", "crlf"];

/// `files` are the base's attribute files with their folders, outermost first.
pub(crate) fn pinned<'a>(files: impl IntoIterator<Item = (&'a Path, String)>) -> String {
    // A candidate could otherwise define macros with these names.
    let mut out = "[attr]text\n[attr]crlf\n* !text !eol !crlf\n".to_owned();
    for (folder, contents) in files {
        for line in contents.trim_start_matches('\u{feff}').lines().map(str::trim) {
            let end = match line.strip_prefix('"') {
                Some(rest) => rest.find('"').map(|at| at + 2),
                None => line.find(char::is_whitespace),
            };
            let Some((pattern, attributes)) = end.map(|end| line.split_at(end)) else { continue };
            let kept: Vec<&str> = (attributes.split_whitespace())
                .map(|word| if word == "binary" { "-text" } else { word })
                .filter(|word| {
                    let name = word.trim_start_matches(['-', '!']).split('=').next();
                    name.is_some_and(|name| LINE_ENDINGS.contains(&name))
                })
                .collect();
            if !kept.is_empty() && !pattern.starts_with('#') && !pattern.starts_with("[attr]") {
                let _ = writeln!(out, "{} {}", from_the_top(folder, pattern), kept.join(" "));
            }
        }
    }
    out + "* !diff !filter !ident !working-tree-encoding\n"
}

fn from_the_top(folder: &Path, pattern: &str) -> String {
    if folder.as_os_str().is_empty() {
        return pattern.to_owned();
    }
    let (quote, pattern) = pattern.strip_prefix('"').map_or(("", pattern), |rest| ("\"", rest));
    let anywhere = if pattern.contains('/') { "" } else { "**/" };
    format!("{quote}{}/{anywhere}{}", anchored(folder), pattern.trim_start_matches('/'))
}

/// A pattern for `path` from the top of the tree. Characters that mean something in a pattern
/// become `?`.
pub(crate) fn anchored(path: &Path) -> String {
    let special = |c: char| c.is_ascii_whitespace() || "*[]\\\"".contains(c);
    format!("/{}", path.to_string_lossy().replace(special, "?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_line_endings_carry_over_and_each_keeps_its_folder() {
        let top = "# x text\n* text=auto\n*.lock -diff\n*.png binary filter=lfs\n";
        let inner = "*.bat eol=crlf\n\"/a b\" -text\n";
        let pinned = pinned([(Path::new(""), top.into()), (Path::new("my win"), inner.into())]);
        let rules: Vec<&str> = pinned.lines().skip(3).take(4).collect();
        assert_eq!(
            rules,
            ["* text=auto", "*.png -text", "/my?win/**/*.bat eol=crlf", "\"/my?win/a b\" -text"]
        );
    }
}
