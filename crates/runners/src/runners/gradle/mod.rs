//! Gradle. Our plug-in is an init script, which listens to each test task and makes it run.

mod events;
#[cfg(test)]
mod sample;

use std::path::Path;

use countersign_sandbox::{GRADLE_PLUGIN_VARIABLE, Host};
use countersign_source::LanguageFamily;

use super::maven::is_maven_project;
use crate::facts::{Abilities, LauncherError, RunnerFacts};
use crate::formats::text::regex;
use crate::jvm;
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::runner::TestRunner;
use crate::setup::Setup;

pub(crate) struct Gradle;

const BUILD_FILES: [&str; 2] = ["build.gradle", "build.gradle.kts"];
const SETTINGS_FILES: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::Jvm),
    commands: &[
        &["gradle", "test"],
        &["gradle", "check"],
        &["gradlew", "test"],
        &["gradlew", "check"],
    ],
    settings_files: &[],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[
        LauncherError::new("gradle", "does not contain a Gradle build"),
        LauncherError::new("gradle", "available for offline mode"),
    ],
    missing_name_errors: jvm::MISSING_NAME_ERRORS,
    variables: &["GRADLE_OPTS", "JAVA_HOME", "JAVA_OPTS", "JAVA_TOOL_OPTIONS"],
    output_folders: &[".gradle"],
    // It holds the compiled build scripts, and the jars that Gradle generates for itself.
    content_addressed_cache: Some("cache/gradle/caches"),
    download_folder: None,
};

impl TestRunner for Gradle {
    fn id(&self) -> &'static str {
        "gradle"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            selects_tests: true,
            keeps_going: true,
            makes_late_edits: false,
            lists_tests_first: false,
            reports_scopes: true,
            reports_source_names: true,
            skips_only_marked_tests: false,
        }
    }

    fn facts(&self) -> &'static RunnerFacts {
        &FACTS
    }

    fn detect(&self, project: &Project, placement: Placement, host: &Host) -> Option<String> {
        if !has_build_file(project)
            || is_maven_project(project, host)
            || !jvm::has_test_sources(project)
        {
            return None;
        }
        if placement == Placement::Nested && is_subproject(project) {
            return None;
        }
        Some(format!("{} test", jvm::launcher(project, "gradlew", "gradle")))
    }

    fn scripts(&self) -> &'static [Script] {
        &[Script::Other { name: "init.gradle", text: include_str!("init.gradle") }]
    }

    fn instrument(&self, setup: &mut Setup) {
        let plugin = setup.folder().join("runners/gradle/init.gradle");
        setup.set(GRADLE_PLUGIN_VARIABLE, &plugin.to_string_lossy());
        // These hold even with no sandbox, where the init script is not loaded.
        let options = "-Dorg.gradle.daemon=false -Dorg.gradle.caching=false";
        setup.prepend_options("GRADLE_OPTS", options.to_owned(), None);
        if let Some(classes) = jvm::chosen_classes(setup.request) {
            setup.set("COUNTERSIGN_CLASSES", &classes);
        }
    }

    fn reader(&self) -> Reader {
        Reader::Plugin(events::read)
    }
}

pub(super) fn has_build_file(project: &Project) -> bool {
    BUILD_FILES.iter().chain(&SETTINGS_FILES).any(|name| project.has(name))
}

/// Whether the folder belongs to a build further up. One with settings is a build of its own.
fn is_subproject(project: &Project) -> bool {
    !SETTINGS_FILES.iter().any(|name| project.has(name))
        && SETTINGS_FILES.iter().any(|name| project.is_part_of_outer_build(name, includes))
}

/// Whether `settings` name the project in `folder`, or compute the names of their projects.
fn includes(settings: &str, folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    settings.contains(&*name) || regex(r#"\binclude\b[\s(]*([^\s('"]|"[^"]*\$)"#).is_match(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_included_by_its_name_or_by_a_computed_one() {
        for (settings, expected) in [
            ("include ':libs:core'", true),
            ("names.each { include it }", true),
            (r#"names.forEach { include(":$it") }"#, true),
            (r#"include("app")"#, false),
            ("rootProject.name = 'shop'", false),
        ] {
            assert_eq!(includes(settings, Path::new("libs/core")), expected, "{settings}");
        }
    }
}
