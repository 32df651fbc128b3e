//! Maven, with Surefire and Failsafe. Maven's start script loads our plug-in, which keeps a copy of
//! the XML reports that this start has written.

mod reports;
#[cfg(test)]
mod sample;

use std::path::Path;

use countersign_sandbox::{Host, MAVEN_PLUGIN_VARIABLE};
use countersign_source::LanguageFamily;

use crate::facts::{Abilities, LauncherError, RunnerFacts};
use crate::formats::text::regex;
use crate::jvm;
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::runner::TestRunner;
use crate::setup::Setup;

pub(crate) struct Maven;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::Jvm),
    commands: &[&["mvn", "test"], &["mvn", "verify"], &["mvnw", "test"], &["mvnw", "verify"]],
    settings_files: &["maven.config", "jvm.config"],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[
        LauncherError::new("mvn", "there is no POM in this directory"),
        LauncherError::new("mvn", "in offline mode and the artifact"),
    ],
    missing_name_errors: jvm::MISSING_NAME_ERRORS,
    variables: &["JAVA_HOME", "JAVA_TOOL_OPTIONS", "MAVEN_ARGS", "MAVEN_OPTS"],
    output_folders: &["target"],
    content_addressed_cache: None,
    download_folder: None,
};

impl TestRunner for Maven {
    fn id(&self) -> &'static str {
        "maven"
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
        if !is_maven_project(project, host) || !jvm::has_test_sources(project) {
            return None;
        }
        if placement == Placement::Nested && project.is_part_of_outer_build("pom.xml", has_module) {
            return None;
        }
        Some(format!("{} --batch-mode test", jvm::launcher(project, "mvnw", "mvn")))
    }

    fn scripts(&self) -> &'static [Script] {
        &[Script::Other { name: "mavenrc.sh", text: include_str!("mavenrc.sh") }]
    }

    fn instrument(&self, setup: &mut Setup) {
        let plugin = setup.folder().join("runners/maven/mavenrc.sh");
        setup.set(MAVEN_PLUGIN_VARIABLE, &plugin.to_string_lossy());
        if let Some(classes) = jvm::chosen_classes(setup.request) {
            setup.set("COUNTERSIGN_CLASSES", &classes);
        }
    }

    fn reader(&self) -> Reader {
        Reader::Plugin(reports::read)
    }
}

/// Whether Maven builds the project. Of one that Gradle can build too, it does if it is installed.
pub(super) fn is_maven_project(project: &Project, host: &Host) -> bool {
    let can_start = || project.has("mvnw") || host.find("mvn", project.root).is_ok();
    project.has("pom.xml") && (!super::gradle::has_build_file(project) || can_start())
}

/// Whether `pom` lists the folder `module`.
fn has_module(pom: &str, module: &Path) -> bool {
    let folder = regex::escape(&module.to_string_lossy());
    regex(&format!(r"<(module|subproject)>\s*(\./)?{folder}(/|/pom\.xml)?\s*</")).is_match(pom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listed_folder_is_a_module() {
        let pom = "<modules><module> core </module><module>./tools/cli/</module></modules>";
        for (folder, expected) in [("core", true), ("tools/cli", true), ("tools", false)] {
            assert_eq!(has_module(pom, Path::new(folder)), expected, "{folder}");
        }
    }
}
