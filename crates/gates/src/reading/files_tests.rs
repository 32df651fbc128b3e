//! Tests of the rules about which files have changed.

use countersign_workspace::Entry;

use super::*;
use crate::test_support::{TestChange, kinds};

#[test]
fn links_must_stay_inside_the_tree() {
    let check = |link, target| leaves_tree(Path::new(link), Path::new(target));
    assert!(!check("a/link", "../b") && !check("link", "./a/b") && !check("a/link", "./../b"));
    assert!(check("link", "../b") && check("a/link", "/etc") && check("a/b/link", "up/../../x"));
}

#[test]
fn what_cannot_be_tested_fails_a_run_and_flags_a_check() {
    let edits = [("inside", "-> a"), ("module", "a"), ("outside", "-> /etc"), ("text", "a")];
    let mut change = TestChange::new(&[], &edits);
    let oid = change.head.clone();
    change.changes.list[1].new = Some(Entry { mode: Mode::Submodule, oid });
    for (policy, level) in [(GatePolicy::of_worker(), "Fail"), (change.policy_of_check(), "Flag")] {
        let findings = untestable_changes(&change.changes, &policy);
        assert_eq!(kinds(&findings), format!("{level}:UntestableChange {level}:UntestableChange"));
        assert_eq!([&findings[0].path, &findings[1].path], ["module", "outside"]);
    }
}

#[test]
fn only_a_credential_that_is_new_to_its_file_fails() {
    let mut secrets = Secrets::default();
    secrets.add("0123456789abcdef");
    let base = [("old.py", "key = '0123456789abcdef'")];
    let edits =
        [("new.py", base[0].1), ("old.py", "x = '0123456789abcdef'"), ("other.py", "x = 1")];
    let findings = added_credentials(&TestChange::new(&base, &edits).changes, &secrets);
    assert_eq!(
        (kinds(&findings).as_str(), findings[0].path.as_str()),
        ("Fail:CredentialAdded", "new.py")
    );
}

#[test]
fn paths_are_judged_against_protect_allow_and_required_files() {
    let edits = [("docs/a.md", ""), ("link", "-> src/a.py"), ("src/a.py", "x = 1")];
    let mut change = TestChange::new(&[("docs/a.md", "a")], &edits);
    change.settings.protect = vec!["docs/**".into()];
    change.settings.allow = vec!["src/**".into(), "docs/**".into()];
    change.settings.required_files = vec!["src/a.py".into(), "link".into(), "docs/a.md".into()];
    let TestChange { changes, settings, .. } = &change;

    let protected = protected_paths(changes, settings).unwrap();
    assert_eq!(kinds(&protected), "Fail:ProtectedPath");
    assert_eq!(protected[0].message, "it is protected, and was removed");
    let outside = outside_scope(changes, settings, &change.policy).unwrap();
    let text = "it was added, but lies outside src/**, docs/**";
    assert_eq!(outside, [Observation::fail("link", text, "Delete this file.")]);
    assert_eq!(outside_scope(changes, settings, &change.policy_of_check()).unwrap(), []);
    let missing = missing_files(&change.store, &change.head, settings).unwrap();
    assert_eq!(Vec::from_iter(missing.iter().map(|finding| &finding.path)), ["link", "docs/a.md"]);
    let checksums =
        format!("{}  link\n{}  src/a.py\n", Digest::of("src/a.py"), Digest::of("x = 1"));
    assert_eq!(manifest(changes), checksums);
}
