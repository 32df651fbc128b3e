//! Tests of how the projects that a change touches are found and tested.

use countersign_sandbox::Host;

use super::changed_file::ChangedFile;
use super::*;
use crate::test_support::{Files, TestChange, suite};

/// Python at the top, a JavaScript library with a user and a user's user, and a Go program.
const MONOREPO: Files = &[
    ("pytest.ini", "[pytest]\n"),
    ("app.py", "x = 1\n"),
    ("test_a.py", "import app\n"),
    ("lib/package.json", r#"{"name": "lib", "scripts": {"test": "jest"}}"#),
    ("lib/index.js", "1"),
    ("lib/a.test.js", "1"),
    ("web/package.json", r#"{"name": "web", "scripts": {"test": "jest"}}"#),
    ("web/index.js", "require('lib')"),
    ("site/package.json", r#"{"scripts": {"test": "jest"}, "dependencies": {"web": "*"}}"#),
    ("site/index.js", "1"),
    ("cli/go.mod", "module example.com/cli\n"),
    ("cli/main.go", "package main\n"),
];

fn touched_code(change: &TestChange, base: &Tree, head: &Tree) -> TouchedCode {
    let host = Host::new([("PATH".into(), "/nonexistent".into())], Vec::new(), &[], |_| false);
    find_touched_code(base, head, &change.changes, &change.settings, &host).unwrap()
}

/// Each touched project as `./FOLDER`, with `+` after a dependent, and then each loose file.
fn describe_touched(change: &TestChange) -> String {
    let touched = change.trees(|base, head| touched_code(change, base, head));
    let mut words = Vec::new();
    for project in &touched.projects {
        let mark = if project.is_dependent { "+" } else { "" };
        words.push(format!("./{}{mark}", project.folder.display()));
    }
    words.extend(touched.loose_files.iter().map(|file| file.path.display().to_string()));
    words.join(" ")
}

#[test]
fn a_file_touches_its_nearest_project_and_the_projects_that_use_it() {
    let edits =
        [("lib/index.js", "2"), ("lib/tool.py", "2"), ("cli/README.md", "2"), ("a.rb", "2")];
    let mut change = TestChange::new(MONOREPO, &edits);
    assert_eq!(describe_touched(&change), "./ ./lib ./web+ ./site+ a.rb");

    change.settings.allow_untested = vec!["lib/**".into(), "a.rb".into()];
    assert_eq!(describe_touched(&change), "");
}

#[test]
fn a_changed_test_touches_no_dependent() {
    assert_eq!(describe_touched(&TestChange::new(MONOREPO, &[("lib/a.test.js", "2")])), "./lib");
}

#[test]
fn a_change_cannot_take_a_test_command_away_but_can_remove_a_project() {
    let edits = [("site/package.json", "{}"), ("cli/go.mod", ""), ("cli/main.go", "")];
    assert_eq!(describe_touched(&TestChange::new(MONOREPO, &edits)), "./site");
}

#[test]
fn a_policy_that_cannot_be_read_is_reported() {
    let change = TestChange::new(&[("a/countersign.toml", "test = [")], &[("a/b.py", "1")]);
    let touched = change.trees(|base, head| touched_code(&change, base, head));
    let files = Vec::from_iter(touched.unreadable_policies.keys().map(|file| file.to_str()));
    assert_eq!(files, [Some("a/countersign.toml")]);
}

/// The coverage of `command`, whose results are the words of [`suite`].
fn coverage_of(change: &TestChange, base: &Tree, command: &str, results: &str) -> Coverage {
    let mut settings = change.settings.clone();
    settings.test = Some(command.parse().unwrap());
    Coverage::of_task(base, &settings, &[&suite(results)]).unwrap()
}

#[test]
fn a_project_is_covered_where_its_tests_were_reported_or_its_tool_was_started() {
    let change = TestChange::new(MONOREPO, &[("lib/a.test.js", "2")]);
    change.trees(|base, head| {
        let project = &touched_code(&change, base, head).projects[0];
        for (command, results, expected) in [
            ("pytest", "pytest a=ok", false),
            ("npx jest", "jest lib/a.test.js@a=ok", true),
            ("npx jest", "jest web/a.test.js@a=ok", false),
            ("cd lib && npm test", "", true),
            ("cd lib && node all.js", "", true),
            ("cd web && node all.js", "", false),
            ("pytest && cd lib && npm run build", "pytest a=ok", false),
            ("pytest && cd lib && npm test", "pytest a=ok", true),
        ] {
            let coverage = coverage_of(&change, base, command, results);
            let is_covered = coverage.covers_project(project, head).unwrap();
            assert_eq!(is_covered, expected, "{command}: {results}");
        }
    });
}

#[test]
fn loose_code_is_covered_only_by_a_command_that_could_load_it() {
    let base = [
        ("test_a.py", "import used\nrun(['ruby', 'named.rb'])\n"),
        ("used/pyproject.toml", "[project]\nname = 'used'\n"),
        ("unused/pyproject.toml", "[project]\nname = 'unused'\n"),
    ];
    let edited =
        ["app.py", "docs/a.js", "named.rb", "other.rb", "unused/unused.py", "used/used.py"];
    let change = TestChange::new(&base, &edited.map(|path| (path, "1")));
    change.trees(|base, head| {
        let files = change.changes.list.iter().map(|file| ChangedFile::new(file, head).unwrap());
        let files = Vec::from_iter(files);
        for (command, results, expected) in [
            ("python3 -m pytest", "pytest a=ok", "other.rb unused/unused.py"),
            ("go test ./...", "", "app.py other.rb unused/unused.py used/used.py"),
            ("./unknown-script", "", ""),
        ] {
            let coverage = coverage_of(&change, base, command, results);
            let uncovered = coverage.uncovered_code(files.clone(), head).unwrap();
            let paths = Vec::from_iter(uncovered.iter().map(|file| file.path.to_str().unwrap()));
            assert_eq!(paths.join(" "), expected, "{command}");
        }
    });
}

#[test]
fn a_linter_or_a_build_runs_no_tests() {
    for (command, expected) in [
        ("npm run test:unit", true),
        ("sh ci/all.sh", true),
        ("./verify", true),
        ("ruff check .", false),
        ("cargo build", false),
    ] {
        assert_eq!(runs_tests(&command.parse().unwrap()), expected, "{command}");
    }
}
