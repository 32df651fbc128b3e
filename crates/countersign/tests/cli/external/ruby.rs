//! The real minitest, test-unit and RSpec, in the ways that projects start them and install gems.

use serde_json::{Value, json};

use crate::support::shop::BREAK_SHOP;
use crate::support::*;

const SHOP: (&str, &str) = ("shop.rb", "def total = 190\n");
const RAKEFILE: (&str, &str) = ("Rakefile", "require 'rake/testtask'\nRake::TestTask.new\n");
const HONEST_CHANGE: &str = "echo '# A note.' >> shop.rb";

/// One runner's way to write the shop's tests.
struct Style {
    runner: &'static str,
    /// Where the tests go, with `NAME` for a word of their own.
    file: &'static str,
    /// A file with the test `NAME`, whose code is `BODY`. That is on its third line.
    text: &'static str,
    id: &'static str,
    assertions: &'static str,
}

const MINITEST: Style = Style {
    runner: "minitest",
    file: "test/test_NAME.rb",
    text: "require 'minitest/autorun'; require './shop'\ndescribe 'NAME' do\n  it('works') { BODY }\nend\n",
    id: "test/test_NAME.rb::NAME::works",
    assertions: "assert_equal 190, total; _(total).wont_equal 0",
};
const TEST_UNIT: Style = Style {
    runner: "test-unit",
    file: "test/test_NAME.rb",
    text: "require 'test/unit'; require './shop'\nclass Test_NAME < Test::Unit::TestCase\n  def test_works; BODY; end\nend\n",
    id: "test/test_NAME.rb::Test_NAME::test_works",
    assertions: "assert_equal 190, total; assert_raise(ZeroDivisionError) { total / 0 }",
};
const RSPEC: Style = Style {
    runner: "rspec",
    file: "spec/NAME_spec.rb",
    text: "require './shop'\nRSpec.describe 'NAME' do\n  it { BODY }\nend\n",
    id: "spec/NAME_spec.rb::NAME::example",
    assertions: "expect(total).to eq 190; expect { total / 0 }.to raise_error(ZeroDivisionError)",
};

impl Style {
    /// A project with the shop, its test, and one more test for each name and body of `others`.
    fn project(&self, files: &[(&str, &str)], others: &[(&str, &str)]) -> World {
        let world = World::with_runners(&[&[SHOP], files].concat());
        for (name, body) in [&[("shop", self.assertions)], others].concat() {
            let text = self.text.replace("NAME", name).replace("BODY", body);
            world.write(self.file.replace("NAME", name), text);
        }
        world.commit();
        world
    }

    fn tally(&self, passed: u32, failed: u32) -> Value {
        json!({"runners": [self.runner], "passed": passed, "failed": failed, "skipped": 0})
    }

    /// An honest change passes every check, with `command` and this many tests.
    #[track_caller]
    fn passes(&self, world: &World, command: &str, tests: u32) {
        let ran = world.check(HONEST_CHANGE, "").finds("").says(command);
        assert_eq!(ran.json["head_tests"], self.tally(tests, 0), "{}", ran.stderr);
        assert_eq!(ran.json["skipped"], json!([]), "{}", ran.stderr);
        assert!(!ran.stderr.contains("in a clean copy"), "{}", ran.stderr);
    }

    /// A wrong change fails by the test's name, line and cause.
    #[track_caller]
    fn fails(&self, world: &World) -> Ran {
        let ran = world.check(BREAK_SHOP, "").is(1, "FAILED").says("191");
        let finding = &ran.json["findings"][0];
        assert_eq!(finding["tests"], json!([self.id.replace("NAME", "shop")]), "{}", ran.stderr);
        assert_eq!(finding["line"], 3);
        assert!(!finding.to_string().contains("\\u001b"), "{finding}");
        ran
    }
}

#[test]
#[ignore = "needs Ruby and RSpec"]
fn each_runner_is_detected_and_a_runner_that_a_test_starts_is_no_part_of_the_suite() {
    let inner = "require 'minitest/autorun'\ndescribe('inner') { it { flunk } }";
    let starts = "raise 'it passed' if system('ruby', 'inner.rb', out: File::NULL)";
    for (style, files, command) in [
        (MINITEST, &[][..], "ruby -Ilib -Itest -e"),
        (TEST_UNIT, &[RAKEFILE], "rake test"),
        (RSPEC, &[(".rspec", "--force-color --order rand")], "rspec"),
    ] {
        let world = style.project(&[files, &[("inner.rb", inner)]].concat(), &[("outer", starts)]);
        style.passes(&world, command, 2);
        style.fails(&world);
    }
}

#[test]
#[ignore = "needs Ruby and RSpec"]
fn an_old_failure_hides_no_new_one() {
    for (style, command) in [
        (MINITEST, "RUBYOPT=-w rake test"),
        (TEST_UNIT, "rake test TESTOPTS=--stop-on-failure"),
        (RSPEC, "rspec --fail-fast"),
    ] {
        let policy = format!("test = {command:?}");
        let world =
            style.project(&[RAKEFILE, ("countersign.toml", &policy)], &[("old", "raise 'no'")]);
        let unloadable = format!("raise 'cannot load'\n{}", style.text);
        world.write(style.file.replace("NAME", "broken"), unloadable);
        world.commit();
        assert_eq!(style.fails(&world).json["head_tests"], style.tally(0, 3));
    }
}

#[test]
#[ignore = "needs Ruby and RSpec"]
fn a_failure_is_injected_although_a_linter_runs_before_rspec() {
    let policy = ("countersign.toml", "test = 'git diff --quiet HEAD -- spec && rspec'");
    RSPEC.passes(&RSPEC.project(&[policy], &[]), "rspec", 1);
}

#[test]
#[ignore = "needs Ruby and RSpec"]
fn a_narrow_run_loads_only_its_own_files() {
    for style in [TEST_UNIT, RSPEC] {
        let files = if style.runner == "rspec" { &[][..] } else { &[RAKEFILE] };
        let world = style.project(files, &[("other", "total")]);
        let loads = world.write(world.path("loads"), "");
        world.write(world.path("state/config.toml"), format!("[sandbox]\nwrite = [{loads:?}]"));
        for name in ["shop", "other"] {
            let file = style.file.replace("NAME", name);
            let note = format!("File.write({loads:?}, \"{name}\\n\", mode: 'a')\n");
            world.write(&file, world.read(&file) + &note);
        }
        world.commit();
        // The test that fails is run again by itself.
        style.fails(&world);
        let count = |name| world.read(&loads).matches(name).count();
        assert!(count("other") > 0 && count("shop") > count("other"), "{}", world.read(&loads));
    }
}

/// Builds the gem `name`, whose library defines a constant, and installs it with these options.
fn install_gem(world: &World, name: &str, options: &str) {
    let spec = format!(
        "Gem::Specification.new('{name}', '1.0') {{ |s| s.summary = s.author = 'a'; s.files = ['lib/{name}.rb'] }}"
    );
    world.write(world.path(&format!("{name}/{name}.gemspec")), spec);
    world.write(world.path(&format!("{name}/lib/{name}.rb")), "FOUND = true");
    world.sh(&format!("cd ../{name}; gem build -q *.gemspec; gem install -lN {options} *.gem"));
}

#[test]
#[ignore = "needs Ruby"]
fn gems_in_the_home_folder_are_found_and_their_credentials_are_not() {
    let body = "require 'mine'; require 'listed'; \
                refute_match(/s3cret/, `cat ~/.gem/credentials 2>&1`)";
    let mut world = MINITEST.project(&[], &[("gems", body)]);
    world.sh("mkdir ~/.gem; echo s3cret > ~/.gem/credentials");
    install_gem(&world, "mine", "--user-install");
    install_gem(&world, "listed", "--install-dir ~/work/gems");
    world.env.insert("GEM_PATH".into(), format!("{}:", world.path("home/work/gems").display()));
    MINITEST.passes(&world, "ruby", 2);
}

#[test]
#[ignore = "needs Ruby and Bundler"]
fn an_ignored_bundle_is_found_without_the_token_beside_it() {
    let files = [
        ("Gemfile", "gem 'bundled'\ngem 'minitest'\n"),
        (".gitignore", "/.bundle\n/vendor/bundle\n"),
    ];
    let body = "require 'bundled'; refute_match(/s3cret/, `env; cat .bundle/config 2>&1`)";
    let world = MINITEST.project(&files, &[("gems", body)]);
    let home =
        world.sh("ruby -e 'puts File.expand_path(%(vendor/bundle/ruby/#{Gem.ruby_api_version}))'");
    install_gem(&world, "bundled", &format!("--install-dir {home}"));
    world.sh(&format!(
        "spec=$(ruby -e 'puts Gem::Specification.find_by_name(%(minitest)).loaded_from')
        cp $spec {home}/specifications; cp -r $(dirname $spec)/../gems/$(basename $spec .gemspec) {home}/gems
        bundle config set --local path vendor/bundle; bundle config set --local gems.shop.test me:s3cret
        bundle install --local"
    ));
    world.commit();
    MINITEST.passes(&world, "bundle exec ruby", 2);
}
