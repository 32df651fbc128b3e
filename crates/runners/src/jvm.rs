//! What Maven and Gradle share: the names of their tests, and how some of those are chosen.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::text::shorten;

use crate::formats::text::without_colour;
use crate::paths::CopyPaths;
use crate::project::Project;
use crate::request::RunRequest;
use crate::results::TestResults;
use crate::test_result::{MAX_MESSAGE_BYTES, TestId, TestOutcome, TestResult};

/// The usual folder and file ending of each language's sources.
const SOURCE_KINDS: [(&str, &str); 5] =
    [("java", "java"), ("kotlin", "kt"), ("java", "kt"), ("groovy", "groovy"), ("scala", "scala")];

/// What a failed test's message says when the test uses a name that does not exist.
pub(crate) const MISSING_NAME_ERRORS: &[&str] =
    &["NoSuchMethodError", "NoSuchFieldError", "NoClassDefFoundError"];

/// A class whose tests a build tool has reported.
pub(crate) struct TestClass {
    /// Its source file. If that is in no usual place, its module's folder and its full name.
    scope: String,
    file: Option<PathBuf>,
    /// Its name without the package, after the names of the classes around it: `CartTest::Empty`.
    group: String,
}

impl TestClass {
    /// The class with the name `full_name`, such as `shop.CartTest$Empty`, in the folder `module`.
    pub(crate) fn find(paths: &CopyPaths, module: &Path, full_name: &str) -> Self {
        if !is_class_name(full_name) {
            // It is a title, as Cucumber gives one. With no group, its tests cannot be chosen.
            let scope = module.join(full_name.replace('/', " ")).display().to_string();
            return Self { scope, file: None, group: String::new() };
        }
        let outer = full_name.split('$').next().unwrap_or(full_name);
        let file = find_source(paths, module, outer);
        let scope = file.clone().unwrap_or_else(|| module.join(outer)).display().to_string();
        let group = full_name.rsplit('.').next().unwrap_or(full_name).replace('$', "::");
        Self { scope, file, group }
    }

    /// Records one test of this class. With no `name`, the result is that of the whole class.
    pub(crate) fn add_test(
        &self,
        name: &str,
        outcome: TestOutcome,
        message: &str,
        results: &mut TestResults,
    ) {
        let message = shorten(without_colour(message).trim(), MAX_MESSAGE_BYTES);
        let mut result = TestResult { message, file: self.file.clone(), ..outcome.into() };
        if name.is_empty() {
            return results.add(TestId::new(&self.scope, ""), result);
        }
        let in_group = |name: &str| match self.group.as_str() {
            "" => name.to_owned(),
            group => format!("{group}::{name}"),
        };
        // JUnit 5 adds `()` to a method's name, and both versions add a case in brackets.
        let name = name.strip_suffix("()").unwrap_or(name);
        if let Some((method, _)) = name.split_once(['[', '(', '{']) {
            result.function = Some(in_group(method.trim()));
        }
        results.add_distinct(TestId::new(&self.scope, in_group(name)), result);
    }
}

fn is_class_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "._$".contains(c))
}

/// The file in `src/SET/LANGUAGE` of `module` that is named after `class`, from the artifact root.
fn find_source(paths: &CopyPaths, module: &Path, class: &str) -> Option<PathBuf> {
    let sources = module.join("src");
    let entries = fs::read_dir(paths.workdir.join(&sources)).ok()?;
    let mut sets: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
    sets.sort_by_key(|set| (set != "test", set.clone()));
    for set in sets {
        for (language, ending) in SOURCE_KINDS {
            let name = format!("{}.{ending}", class.replace('.', "/"));
            let file = sources.join(&set).join(language).join(name);
            if paths.workdir.join(&file).is_file() {
                return Some(file);
            }
        }
    }
    None
}

/// The outermost classes of the tests that `request` chooses, without their packages and with `|`
/// between them. `None` if every test must run.
///
/// Whole classes are run, as JUnit's runners differ in whether they can leave a method out.
pub(crate) fn chosen_classes(request: &RunRequest) -> Option<String> {
    let mut classes = BTreeSet::new();
    for id in request.only.as_ref()? {
        let (class, _) = id.name.split_once("::")?;
        if !is_class_name(class) {
            return None;
        }
        classes.insert(class);
    }
    if classes.is_empty() { None } else { Some(Vec::from_iter(classes).join("|")) }
}

/// Whether the project, or a module in it, has a file in a folder such as `src/test`.
pub(crate) fn has_test_sources(project: &Project) -> bool {
    let is_source = |name: &str| {
        SOURCE_KINDS.iter().any(|(_, ending)| Path::new(name).extension() == Some(ending.as_ref()))
    };
    let folders = project.subfolders();
    folders.iter().any(|module| {
        ["src/test", "test", "tests"]
            .iter()
            .any(|tests| project.has_file(&module.join(tests).to_string_lossy(), 20, is_source))
    })
}

/// The way to start a build tool: the project's own `wrapper` script if it has that, or else `program`.
pub(crate) fn launcher(project: &Project, wrapper: &str, program: &str) -> String {
    if !project.has(wrapper) {
        return program.to_owned();
    }
    // A wrapper that was committed on Windows often lacks the right to be executed.
    let is_executable = fs::metadata(project.root.join(wrapper)).is_ok_and(|metadata| {
        std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o100 != 0
    });
    if is_executable { format!("./{wrapper}") } else { format!("bash {wrapper}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_named_by_its_source_file_or_else_by_its_module_and_class() {
        let scratch = tempfile::tempdir().unwrap();
        let paths = CopyPaths::in_folder(scratch.path());
        let folder = paths.workdir.join("core/src/test/java/shop");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("CartTest.java"), "").unwrap();

        let mut results = TestResults::default();
        for (class, name) in [
            ("shop.CartTest", "adds()"),
            ("shop.CartTest$Empty", "totals(int)[1]"),
            ("shop.Generated", ""),
            ("A cart", "is empty"),
        ] {
            let class = TestClass::find(&paths, Path::new("core"), class);
            class.add_test(name, TestOutcome::Passed, "", &mut results);
        }
        let expected = [
            "core/A cart::is empty=Passed",
            "core/shop.Generated=Passed",
            "core/src/test/java/shop/CartTest.java::CartTest::Empty::totals(int)[1]=Passed",
            "core/src/test/java/shop/CartTest.java::CartTest::adds=Passed",
        ];
        assert_eq!(results.listed(), expected);
        assert_eq!(results.leaf(results.tests.keys().nth(2).unwrap()), "totals");
    }

    #[test]
    fn every_test_runs_unless_each_chosen_one_has_a_class() {
        let chosen = |names: &[&str]| {
            let only = names.iter().map(|name| TestId::new("", *name)).collect();
            chosen_classes(&RunRequest { only: Some(only), ..RunRequest::default() })
        };
        assert_eq!(chosen(&["B::b", "A::Inner::a", "A::c"]).unwrap(), "A|B");
        assert_eq!(chosen(&["A::a", "is empty"]), None);
        assert_eq!(chosen(&["a suite::a"]), None);
        assert_eq!(chosen_classes(&RunRequest::default()), None);
    }
}
