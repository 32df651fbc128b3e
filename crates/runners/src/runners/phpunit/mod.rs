//! PHPUnit. `LogHook.php` says how its plug-in gets in, `Listener.php` follows version 9 and
//! earlier, and `Tracer.php` the later ones.

#[cfg(test)]
mod sample;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use crate::facts::{Abilities, LauncherError, RunnerFacts};
use crate::formats::events::{self, TestNames};
use crate::loaders::Script;
use crate::manifests::parse_manifest;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct Phpunit;

/// The files in which PHPUnit looks for its settings, unless it is given another.
const SETTINGS_FILES: &[&str] = &["phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist"];

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::Php),
    commands: &[&["phpunit"], &["simple-phpunit"]],
    settings_files: SETTINGS_FILES,
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[
        LauncherError::new("composer", r#"Command "test" is not defined"#),
        LauncherError::new("php", "Could not open input file"),
    ],
    missing_name_errors: &[
        "Call to undefined",
        "Undefined constant",
        "\" not found",
        "' not found",
    ],
    variables: &["PHP_INI_SCAN_DIR", "PHPRC"],
    output_folders: &[".phpunit.cache"],
    content_addressed_cache: None,
    download_folder: None,
};

impl TestRunner for Phpunit {
    fn id(&self) -> &'static str {
        "phpunit"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            selects_tests: true,
            keeps_going: true,
            makes_late_edits: true,
            lists_tests_first: false,
            reports_scopes: true,
            reports_source_names: true,
            skips_only_marked_tests: false,
        }
    }

    fn facts(&self) -> &'static RunnerFacts {
        &FACTS
    }

    fn detect(&self, project: &Project, _: Placement, host: &Host) -> Option<String> {
        if has_test_script(project) && host.find("composer", project.root).is_ok() {
            return Some("composer test".to_owned());
        }
        let installed = project.root.join("vendor/bin/phpunit").exists();
        let program = if installed { "vendor/bin/phpunit" } else { "phpunit" };
        if SETTINGS_FILES.iter().any(|name| project.has(name)) {
            return Some(program.to_owned());
        }
        let is_test = |name: &str| name.ends_with("Test.php");
        let mut folders = ["tests", "test", "Tests"].into_iter();
        let folder = folders.find(|folder| project.has_file(folder, 4, is_test))?;
        // Only a PHPUnit that Composer has installed loads the project's classes by itself.
        if !installed && project.root.join("vendor/autoload.php").exists() {
            return Some(format!("{program} --bootstrap vendor/autoload.php {folder}"));
        }
        Some(format!("{program} {folder}"))
    }

    fn scripts(&self) -> &'static [Script] {
        &[
            Script::Other { name: "preload.php", text: include_str!("preload.php") },
            Script::Other { name: "LogHook.php", text: include_str!("LogHook.php") },
            Script::Other { name: "Tests.php", text: include_str!("Tests.php") },
            Script::Other { name: "Listener.php", text: include_str!("Listener.php") },
            Script::Other { name: "Tracer.php", text: include_str!("Tracer.php") },
        ]
    }

    fn instrument(&self, _: &mut Setup) {}

    fn reader(&self) -> Reader {
        Reader::Plugin(|output| events::read(output, Runner(&Self), TestNames::Unique))
    }
}

fn has_test_script(project: &Project) -> bool {
    let text = project.read_text("composer.json").unwrap_or_default();
    parse_manifest("composer.json".as_ref(), &text)
        .is_some_and(|manifest| !manifest["scripts"]["test"].is_null())
}

#[cfg(test)]
mod tests {
    use crate::samples::detected;

    #[test]
    fn the_command_is_the_projects_script_or_else_the_nearest_phpunit() {
        let script = ("composer.json", "\u{feff}{\"scripts\": {\"test\": [\"phpunit\"]}}");
        let settings = ("phpunit.xml.dist", "");
        let test = ("tests/Unit/CartTest.php", "");
        let autoloader = ("vendor/autoload.php", "");
        let installed = ("vendor/bin/phpunit", "");
        for (files, expected) in [
            (&[script, settings][..], "composer test"),
            (&[settings], "phpunit"),
            (&[settings, installed], "vendor/bin/phpunit"),
            (&[test], "phpunit tests"),
            (&[test, autoloader], "phpunit --bootstrap vendor/autoload.php tests"),
            (&[test, autoloader, installed], "vendor/bin/phpunit tests"),
        ] {
            assert_eq!(detected(files, &["composer"]).as_deref(), Some(expected));
        }
        assert_eq!(detected(&[script, settings], &[]).as_deref(), Some("phpunit"));
        assert_eq!(detected(&[("composer.json", "{}")], &["composer"]), None);
    }
}
