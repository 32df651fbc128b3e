//! Tests that judge neither side of a change: those that fail on both, and those skipped on both.

use std::net::TcpListener;

use serde_json::json;

use crate::support::shop::{SHOP, TESTS, project};
use crate::support::*;

const ADD_NOTES: &str = "echo more >> notes.txt";

/// The correction of the check's first finding.
fn correction(ran: &Ran) -> &str {
    ran.json["findings"][0]["correction"].as_str().unwrap()
}

/// A project with a passing test, and with `tests/more.sh`, which is skipped unless `condition` holds.
fn skips_unless(condition: &str) -> World {
    let world = World::with_tap(190);
    world.write("tests/more.sh", format!("{condition} || exit 3\ngrep -qx 190 total.txt\n"));
    world.write(".gitignore", "data/\n");
    world.commit();
    world
}

#[test]
fn a_test_that_fails_on_both_sides_is_untested_until_the_user_names_it() {
    let world = World::with_tap(189);
    let ran = world.check(ADD_NOTES, "").finds("flag:untested");
    assert_eq!(ran.json["findings"][0]["tests"], json!(["tests/total.sh"]));
    assert!(correction(&ran).contains(r#"known_failures = ["tests/total.sh"]"#));
    world.check("", "--allow-test-changes").finds("flag:untested");
    world.check("", "--allow-known-failures").finds("note:already_failing");

    for (known, expected) in [("exists.sh", "flag:untested"), ("total.sh", "note:already_failing")]
    {
        world.write(
            "countersign.toml",
            format!("test = 'sh check.sh'\nknown_failures = ['{known}']"),
        );
        world.commit();
        world.check(ADD_NOTES, "").finds(expected);
    }
}

#[test]
fn a_skip_is_counted_and_is_untested_only_if_the_user_has_the_variable() {
    let mut world = skips_unless(r#"test -n "$SHOP_URL""#);
    let ran = world.check(ADD_NOTES, "").finds("").matches_snapshot();
    let counted = json!([{"reason": "no reason given", "count": 1, "tests": ["tests/more.sh"]}]);
    assert_eq!(ran.json["skipped_tests"], counted);

    world.set("SHOP_URL", "made-up");
    let ran = world.check("", "").finds("flag:untested").says("tests/more.sh");
    assert!(correction(&ran).contains(r#"env = ["SHOP_URL"]"#));
    let granted = world.task(json!({"sandbox": {"env": ["SHOP_URL"]}}));
    let ran = world.check("", &format!("--task {granted}")).finds("");
    assert_eq!(ran.json["skipped_tests"], json!([]));
}

#[test]
fn a_skip_is_untested_if_the_user_has_an_ignored_file_that_stays_out() {
    let world = skips_unless("test -e data/secrets.csv");
    world.check(ADD_NOTES, "").finds("");
    world.write("data/secrets.csv", "1\n");
    let ran = world.check("", "").finds("flag:untested");
    assert!(correction(&ran).contains("List `data/secrets.csv` in .worktreeinclude"));
    world.write(".worktreeinclude", "data/secrets.csv\n");
    world.check(ADD_NOTES, "").finds("");
}

#[test]
fn a_skip_is_untested_if_the_sandbox_hides_the_users_file() {
    let world = skips_unless("cat ~/.pgpass 2> /dev/null");
    world.check(ADD_NOTES, "").finds("");
    world.write(world.path("home/.pgpass"), "made up\n");
    let ran = world.check("", "").finds("flag:untested");
    assert!(correction(&ran).contains(r#"read = ["~/.pgpass"]"#));
}

#[test]
fn a_skip_is_untested_if_the_user_has_the_service() {
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = service.local_addr().unwrap().port();
    let world = skips_unless(&format!("bash -c ': < /dev/tcp/127.0.0.1/{port}' 2> /dev/null"));
    let ran = world.check(ADD_NOTES, "").finds("flag:untested");
    assert!(correction(&ran).contains(&format!("ports = [{port}]")));
}

#[test]
fn a_runs_supervisor_answers_for_a_withheld_variable_and_the_verdict_counts_the_skips() {
    let mut world = skips_unless(r#"test -n "$SHOP_URL""#);
    world.set("SHOP_URL", "made-up");
    world.model("w", works(ADD_NOTES));
    let supervisor = world.model("s", approves);
    let ran = world.run(json!({})).passed().matches_snapshot();
    assert!(ran.doubts("tests_skipped"));
    assert_eq!(supervisor.packets("audit")[0]["flags"][0]["rule"], "untested");
}

#[test]
#[ignore = "needs pytest, Node.js, Jest and Go"]
fn real_runners_give_their_reasons_and_the_condition_is_followed_to_the_variable() {
    let python = |files: &[(&str, &str)]| {
        project(&[&[SHOP, ("test_shop.py", TESTS)], files].concat(), "python -m pytest")
    };
    let conftest = "import pytest\nfrom settings import DATABASE\n\n@pytest.fixture\ndef db():\n    \
        if not DATABASE:\n        pytest.skip('no database')\n";
    let settings = ("settings.py", "import os\nDATABASE = os.environ.get('SHOP_URL')\n");
    let whole_file = "import os, pytest\nif 'SHOP_URL' not in os.environ:\n    \
        pytest.skip('no database', allow_module_level=True)\ndef test_db(): pass\n";
    let unittest = "import os, unittest\nclass D(unittest.TestCase):\n    @unittest.skipUnless(\n        \
        os.getenv('SHOP_URL'),\n        'no database',\n    )\n    def test_db(self): pass\n";
    let node = "const test = require('node:test');\nconst url = process.env.SHOP_URL;\n\
        test('a', () => {});\ntest('db', { skip: !url && 'no database' }, () => {});\n";
    let go = "package shop\nimport (\"os\"; \"testing\")\nfunc TestA(t *testing.T) {}\n\
        func TestDb(t *testing.T) {\n\turl := os.Getenv(\"SHOP_URL\")\n\n\tif url == \"\" {\n\t\t\
        t.Skip(\"no database\")\n\t}\n}\n";
    let jest = "const withDb = process.env.SHOP_URL ? test : test.skip;\ntest('a', () => {});\n\
        withDb('db', () => {});\n";
    let with_jest =
        project(&[("package.json", "{}"), ("a.test.js", jest)], "node_modules/.bin/jest");
    with_jest.install_node_modules();
    for (mut world, reason) in [
        (
            python(&[("conftest.py", conftest), settings, ("test_db.py", "def test_db(db): pass")]),
            "no database",
        ),
        (python(&[("test_db.py", whole_file)]), "no database"),
        (
            project(
                &[SHOP, ("test_shop.py", TESTS), ("test_db.py", unittest)],
                "python -m unittest",
            ),
            "no database",
        ),
        (project(&[("a.test.js", node)], "node --test"), "no database"),
        (
            project(&[("go.mod", "module shop\n"), ("a_test.go", go)], "go test ./..."),
            "no database",
        ),
        (with_jest, "no reason given"),
    ] {
        let ran = world.check(ADD_NOTES, "").finds("");
        assert_eq!(ran.json["skipped_tests"][0]["reason"], reason, "{}", ran.stderr);
        world.set("SHOP_URL", "made-up");
        world.check("", "").finds("flag:untested").says(r#"env = ["SHOP_URL"]"#);
    }

    let unrelated = "import os, sys, pytest\nURL = os.environ.get('SHOP_URL')\n\
        @pytest.mark.skipif(sys.platform != 'win32', reason='only on Windows')\n\
        def test_windows():\n    assert os.environ['SHOP_URL']\n";
    let mut world = python(&[("test_db.py", unrelated)]);
    world.set("SHOP_URL", "made-up");
    world.check(ADD_NOTES, "").finds("").says("only on Windows (1)");
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_fails_for_want_of_an_ignored_module_names_it() {
    let tests = ("test_version.py", "import _version\ndef test_version(): pass\n");
    let world = project(&[SHOP, ("test_shop.py", TESTS), tests], "python -m pytest");
    let ran = world.check("echo _version.py >> .git/info/exclude; touch _version.py notes.txt", "");
    assert!(
        correction(&ran.finds("flag:untested note:hidden_edit")).contains("List `_version.py`")
    );
}

#[test]
#[ignore = "needs pytest, Node.js and Perl"]
fn a_variable_is_found_wherever_it_keeps_a_test_from_running() {
    let python = |files: &[(&str, &str)]| {
        project(&[&[SHOP, ("test_shop.py", TESTS)], files].concat(), "python -m pytest")
    };
    let marked = ("test_db.py", "import pytest\n@pytest.mark.slow\ndef test_db(): pass\n");
    let hook = "import os, pytest\ndef pytest_runtest_setup(item):\n    \
        if 'slow' in item.keywords and not os.getenv('SHOP_URL'):\n        pytest.skip('slow')\n";
    let ignore = "import os\ncollect_ignore = [] if os.getenv('SHOP_URL') else ['test_db.py']\n";
    let settings = "import os\nclass Settings:\n    def __init__(self):\n        \
        self.url = os.getenv('SHOP_URL')\nconf = Settings()\n";
    let uses_settings = "import pytest\nfrom settings import conf\n\
        @pytest.mark.skipif(not conf.url, reason='not set up')\ndef test_db(): pass\n";
    let node = "const test = require('node:test');\ntest('a', () => {});\n\
        if (process.env.SHOP_URL) {\n  test('db', () => {});\n}\n";
    let perl = "use Test::More;\nplan skip_all => 'no database' unless $ENV{SHOP_URL};\n\
        pass;\ndone_testing;\n";
    let plain_perl = ("t/a.t", "use Test::More tests => 1;\npass;\n");
    for mut world in [
        python(&[("conftest.py", hook), marked]),
        python(&[("conftest.py", ignore), marked]),
        python(&[("settings.py", settings), ("test_db.py", uses_settings)]),
        project(&[("a.test.js", node)], "node --test"),
        project(&[plain_perl, ("t/db.t", perl)], "prove t"),
    ] {
        world.check(ADD_NOTES, "").finds("");
        world.set("SHOP_URL", "made-up");
        world.check("", "").finds("flag:untested").says(r#"env = ["SHOP_URL"]"#);
    }
}

#[test]
#[ignore = "needs pytest"]
fn cases_from_a_private_folder_are_untested_and_a_reason_alone_is_no_cause() {
    let tests = "import glob, pytest\n\
        @pytest.mark.parametrize('file', glob.glob('seen/*.txt'))\ndef test_file(file): pass\n\
        @pytest.mark.skip(reason='the neural network is slow')\ndef test_training(): pass\n";
    let world =
        project(&[SHOP, ("test_shop.py", TESTS), ("test_more.py", tests)], "python -m pytest");
    world.check(ADD_NOTES, "").finds("").says("2 test(s) ran on neither side");
    world.check("mkdir seen; touch seen/a.txt", "").finds("").says("1 test(s) ran on neither side");
    let ran = world.check("mv seen/a.txt seen/passwords.txt", "").finds("flag:untested");
    assert!(correction(&ran).contains("List `seen` in .worktreeinclude"));
}

#[test]
fn a_skip_that_no_runner_reports_is_untested_if_the_user_has_the_variable() {
    let runs_all = "for name in $(ls test); do (cd test; sh $name) || exit 1; done\n";
    for (file, text) in [
        ("all.sh", "if [ -z \"$DB_URL\" ]; then\n  exit 0\nfi\nsh check.sh\n"),
        ("test/db.sh", "[ -n \"$DB_URL\" ] || echo '1 pending'\n"),
    ] {
        let mut world = World::new();
        world.write("all.sh", runs_all);
        world.write(file, text);
        world.commit();
        world.sh("touch notes.txt");
        world.cs(&["check", "--test", "sh all.sh"]).finds("");
        world.env.insert("DB_URL".into(), "made-up".into());
        let ran = world.cs(&["check", "--test", "sh all.sh"]).finds("flag:untested").says(file);
        assert!(correction(&ran).contains(r#"env = ["DB_URL"]"#), "{}", ran.stderr);
    }
}
