//! Matches the patterns by which users name tests, in `known_failures` and `allow_test_changes`.

use globset::Glob;

/// Whether `pattern` names the test `id`. It matches whole parts of the name, with any runner's
/// separators between them, and `*` stands for any text.
pub fn names_test(pattern: &str, id: &str) -> bool {
    let pattern = with_one_separator(pattern);
    let id = with_one_separator(id);
    if !pattern.contains('*') {
        return id.contains(&pattern);
    }
    let pieces = pattern.split('*').filter(|piece| !piece.is_empty());
    let pieces: Vec<String> = pieces.map(globset::escape).collect();
    // A glob cannot hold a plain backslash, so any one character is accepted in its place.
    let glob = Glob::new(&format!("*{}*", pieces.join("*")).replace('\\', "?"));
    glob.is_ok_and(|glob| glob.compile_matcher().is_match(id))
}

/// Writes a test's name with `|` around each part, so that `a/b.py::C` and `a.b.C` are equal.
fn with_one_separator(name: &str) -> String {
    let name = name.replace(".py::", "::").replace(" > ", "::").replace(" › ", "::");
    let parts = name.trim_end_matches(".py").split([':', '.', '/', '[', ']']);
    let parts: Vec<&str> = parts.filter(|part| !part.is_empty()).collect();
    format!("|{}|", parts.join("|"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_named_as_its_runner_prints_it() {
        let id = "tests/test_a.py::Cart::test_total[2-3]";
        for pattern in [
            "*",
            id,
            "tests/test_a.py",
            "test_total",
            "tests.test_a.Cart.test_total",
            "tests/**",
            "test_t*",
        ] {
            assert!(names_test(pattern, id), "{pattern}");
        }
        for pattern in ["test_tot", "test_total[2-4]", "Cart::test_sum", "", "{"] {
            assert!(!names_test(pattern, id), "{pattern}");
        }
        assert!(names_test("cart > adds two items", "a.test.js::cart::adds two items"));
        assert!(!names_test("adds two", "a.test.js::cart::adds two items"));
    }
}
