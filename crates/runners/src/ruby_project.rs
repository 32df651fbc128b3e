//! What Ruby's runners share: above all the command that runs a project's tests, which is usually a
//! task of its Rakefile, whichever runner is behind that.

use std::fs;
use std::sync::LazyLock;

use countersign_sandbox::Host;
use regex::Regex;

use crate::formats::text::regex;
use crate::project::Project;

pub(crate) const MISSING_NAME_ERRORS: &[&str] = &["NameError", "NoMethodError", "LoadError"];

const RAKEFILES: [&str; 4] = ["Rakefile", "rakefile", "Rakefile.rb", "rakefile.rb"];
const LOCK_FILES: [&str; 2] = ["Gemfile.lock", "gems.locked"];
/// Test files are looked for this many folders down.
const MAX_DEPTH: usize = 5;

/// The command that usually runs the tests of a Ruby project.
pub(crate) fn test_command(project: &Project, host: &Host) -> Option<String> {
    let start = |gem: &str, arguments: &str| {
        let is_bundled = is_in_bundle(project, gem) && host.find("bundle", project.root).is_ok();
        let launcher = if is_bundled { "bundle exec " } else { "" };
        format!("{launcher}{gem} {arguments}").trim_end().to_owned()
    };
    let tasks = rake_tasks(project);
    if !tasks.is_empty() {
        return Some(start("rake", &tasks.join(" ")));
    }

    let has_specs = project.has_file("spec", MAX_DEPTH, |name| name.ends_with("_spec.rb"));
    if has_specs && !project.mentions("spec/spec_helper.rb", "minitest/autorun") {
        return Some(start("rspec", ""));
    }
    let is_test = |name: &str| {
        name.ends_with("_test.rb") || (name.starts_with("test_") && name.ends_with(".rb"))
    };
    let (folder, names) = if project.has_file("test", MAX_DEPTH, is_test) {
        ("test", "{test_*,*_test}")
    } else if has_specs {
        ("spec", "*_spec")
    } else {
        return None;
    };
    if folder == "test" && project.has("bin/rails") {
        return Some("bin/rails test".to_owned());
    }
    let script = format!(r#"Dir["./{folder}/**/{names}.rb"].sort.each {{ |file| require file }}"#);
    Some(start("ruby", &format!("-Ilib -I{folder} -e '{script}'")))
}

/// Which of the tasks `test` and `spec` the Rakefile defines, outside any namespace.
fn rake_tasks(project: &Project) -> Vec<&'static str> {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
        let definer =
            r"(?:::)?((?:\w+::)*(?:TestTask|Core::RakeTask)\.(?:new|create)|task|Hoe\.spec)";
        regex(&format!(r#"^\s*{definer}\b[( ]*(?:[:'"]([\w:]*\w)|(\w+): )?"#))
    });
    let text = RAKEFILES.iter().find_map(|name| project.read_text(name)).unwrap_or_default();
    let mut defined = Vec::new();
    // The indentation of the outermost `namespace` that is open.
    let mut namespace: Option<usize> = None;
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        if namespace.is_some_and(|outer| indent > outer) {
            continue;
        }
        namespace = line.trim_start().starts_with("namespace").then_some(indent);
        let Some(definition) = DEFINITION.captures(line) else { continue };
        let given_name = definition.get(2).or(definition.get(3)).map(|name| name.as_str());
        defined.push(match &definition[1] {
            "task" => given_name.unwrap_or_default(),
            "Hoe.spec" => "test",
            definer if definer.contains("RakeTask") => given_name.unwrap_or("spec"),
            _ => given_name.unwrap_or("test"),
        });
    }
    ["test", "spec"].into_iter().filter(|task| defined.contains(task)).collect()
}

/// Whether Bundler has installed the project's gems, and can start the program of `gem`. It leaves
/// a lock file then, which libraries keep out of git.
fn is_in_bundle(project: &Project, gem: &str) -> bool {
    let read = |name| project.read_text(name).or(fs::read_to_string(project.root.join(name)).ok());
    let Some(locked) = LOCK_FILES.into_iter().find_map(read) else { return false };
    let listed_as = if gem == "rspec" { "rspec-core" } else { gem };
    gem == "ruby" || locked.contains(&format!("    {listed_as} ("))
}

#[cfg(test)]
mod tests {
    use crate::samples::detected;

    #[test]
    fn a_rakefiles_own_test_tasks_are_found() {
        for (rakefile, expected) in [
            ("Rake::TestTask.new do |t|\r\nend\r\n", Some("rake test")),
            ("\u{feff}Rake::TestTask.new(:test) { }", Some("rake test")),
            ("Rake::TestTask.new('spec')", Some("rake spec")),
            ("Minitest::TestTask.create", Some("rake test")),
            ("Hoe.spec 'shop' do\nend", Some("rake test")),
            ("begin\n  RSpec::Core::RakeTask.new\nrescue LoadError\nend", Some("rake spec")),
            ("RSpec::Core::RakeTask.new(:spec)\ntask test: :compile", Some("rake test spec")),
            ("namespace :db do\n\n  task :spec\nend\ntask :test => :build", Some("rake test")),
            ("Rake::TestTask.new(:unit)\ntask :test_all\ntask 'test:slow'", None),
            ("# task :test\ntask default: :test", None),
        ] {
            assert_eq!(detected(&[("Rakefile", rakefile)], &[]).as_deref(), expected, "{rakefile}");
        }
    }

    #[test]
    fn bundler_starts_only_what_it_has_installed() {
        let rakefile = ("Rakefile", "task :test");
        let spec = ("spec/models/cart_spec.rb", "");
        let lock = ("Gemfile.lock", "GEM\n  specs:\n    rspec-core (3.12.0)\n");
        let lock_with_rake = ("Gemfile.lock", "GEM\n  specs:\n    rake (13.0.6)\n");
        for (files, expected) in [
            (&[rakefile, ("Gemfile", "")][..], "rake test"),
            (&[rakefile, lock], "rake test"),
            (&[rakefile, lock_with_rake], "bundle exec rake test"),
            (&[spec], "rspec"),
            (&[spec, lock], "bundle exec rspec"),
            (&[("test/models/cart_test.rb", ""), ("bin/rails", ""), lock], "bin/rails test"),
        ] {
            assert_eq!(detected(files, &["bundle"]).as_deref(), Some(expected));
        }
        assert_eq!(detected(&[spec, lock], &[]).as_deref(), Some("rspec"));
    }
}
