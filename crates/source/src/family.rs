//! The families into which languages are grouped. `languages::known` finds the family of a file.

use serde::Deserialize;

/// Languages that one test runner can test together, such as JavaScript and TypeScript.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub enum LanguageFamily {
    Python,
    JavaScript,
    Rust,
    Go,
    C,
    Jvm,
    DotNet,
    Ruby,
    Php,
    Perl,
    Shell,
    Swift,
    Dart,
    Erlang,
    Haskell,
    Ocaml,
    Lua,
    R,
    Julia,
    Zig,
    Fortran,
    Tcl,
    Solidity,
    Nim,
}
