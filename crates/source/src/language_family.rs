//! Tells source code from other files in every common language, also those that are not parsed.

use std::path::Path;

/// Languages that one test runner can test together, such as JavaScript and TypeScript.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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

use LanguageFamily::*;

/// Each family with the endings of its source files, and the programs that build or test them.
#[rustfmt::skip]
const FAMILIES: [(LanguageFamily, &[&str], &[&str]); 24] = [
    (Python, &["py", "pyx"],
        &["python", "pypy", "pytest", "py.test", "tox", "nox", "uv", "poetry", "hatch", "pdm"]),
    (JavaScript, &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "svelte", "coffee"],
        &["node", "npm", "npx", "pnpm", "yarn", "bun", "deno", "jest", "vitest", "mocha", "ava"]),
    (Rust, &["rs"], &["cargo", "rustc"]),
    (Go, &["go"], &["go", "gotestsum"]),
    (C, &["c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx", "m", "mm", "cu"],
        &["cc", "c++", "gcc", "g++", "clang", "clang++", "cmake", "ctest", "meson"]),
    (Jvm, &["java", "kt", "scala", "groovy", "clj", "cljc"],
        &["java", "javac", "mvn", "mvnw", "gradle", "gradlew", "sbt", "lein"]),
    (DotNet, &["cs", "fs", "vb"], &["dotnet"]),
    (Ruby, &["rb"], &["ruby", "rspec", "rake", "bundle", "rails"]),
    (Php, &["php", "phpt"], &["php", "phpunit", "pest", "composer"]),
    (Perl, &["pl", "pm", "t"], &["perl", "prove"]),
    (Shell, &["sh", "bash", "zsh", "bats", "ps1", "psm1"], &[]),
    (Swift, &["swift"], &["swift", "xcodebuild"]),
    (Dart, &["dart"], &["dart", "flutter"]),
    (Erlang, &["erl", "hrl", "ex", "exs"], &["mix", "elixir", "rebar"]),
    (Haskell, &["hs"], &["cabal", "stack", "runghc"]),
    (Ocaml, &["ml", "mli"], &["dune", "ocaml"]),
    (Lua, &["lua"], &["lua", "luajit", "busted"]),
    (R, &["r"], &["Rscript"]),
    (Julia, &["jl"], &["julia"]),
    (Zig, &["zig"], &["zig"]),
    (Fortran, &["f90", "f95", "f03"], &["gfortran", "fpm"]),
    (Tcl, &["tcl"], &["tclsh"]),
    (Solidity, &["sol"], &["forge"]),
    (Nim, &["nim"], &["nim", "nimble"]),
];

impl LanguageFamily {
    /// The family of a source file. `None` for documents, data and settings.
    pub fn of(path: &Path) -> Option<Self> {
        let ending = path.extension()?.to_str()?.to_lowercase();
        let found = FAMILIES.iter().find(|(_, endings, _)| endings.contains(&ending.as_str()));
        found.map(|(family, ..)| *family)
    }

    /// The family whose code `program` builds or tests. Shells have none: they start anything.
    pub fn of_program(program: &str) -> Option<Self> {
        let name = program_name(program);
        let found = FAMILIES.iter().find(|(_, _, programs)| programs.contains(&name));
        found.map(|(family, ..)| *family)
    }
}

/// A program without its folder and its version: `python` for `/usr/bin/python3.12`.
pub fn program_name(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "" => name,
        unversioned => unversioned,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_and_programs_have_their_families() {
        assert_eq!(LanguageFamily::of(Path::new("web/App.vue")), Some(JavaScript));
        assert_eq!(LanguageFamily::of(Path::new("R/fit.R")), Some(R));
        assert_eq!(LanguageFamily::of(Path::new("README.md")), None);
        assert_eq!(LanguageFamily::of_program(".venv/bin/python3.12"), Some(Python));
        assert_eq!(LanguageFamily::of_program("sh"), None);
        assert_eq!(program_name("."), ".");
    }
}
