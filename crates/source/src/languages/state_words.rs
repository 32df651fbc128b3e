//! The words by which test code can change what other tests see, without a plain assignment.

use crate::family::LanguageFamily;

/// Whether each package or test target is a process of its own, so that only files are shared.
pub(crate) fn runs_tests_apart(family: LanguageFamily) -> bool {
    matches!(family, LanguageFamily::Go | LanguageFamily::Rust)
}

/// `None` for a family that has no list, in which any edited test counts as changing shared state.
#[rustfmt::skip]
pub(crate) fn state_changing_words(family: LanguageFamily) -> Option<&'static [&'static str]> {
    match family {
        LanguageFamily::Python => Some(&[
            "setattr", "delattr", "setitem", "patch", "global", "del", "vars", "globals", "exec",
            "eval", "import", "__import__", "import_module", "reload", "modules", "builtins",
            "__dict__", "__class__", "__code__", "__setattr__", "environ", "autouse",
            "pytest_plugins", "load_tests", "write", "write_text", "write_bytes",
        ]),
        LanguageFamily::JavaScript => Some(&[
            "require", "import", "global", "globalThis", "process", "prototype", "assign", "delete",
            "defineProperty", "defineProperties", "Reflect", "eval", "mock", "stub", "spyOn",
            "before", "beforeAll", "beforeEach", "after", "afterAll", "afterEach", "writeFile",
            "writeFileSync",
        ]),
        LanguageFamily::Go => Some(&["WriteFile", "Create", "OpenFile"]),
        LanguageFamily::Rust => Some(&["fs", "File", "OpenOptions"]),
        _ => None,
    }
}
