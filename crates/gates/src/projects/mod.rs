//! Tests every project that a change touches. The task's test command is one project's; a second
//! language, a sibling folder or a package of a monorepo gets the command that is detected for it.

mod coverage;
mod dependents;
mod manifests;
mod touched;

use std::path::Path;

use countersign_core::finding::{Finding, Level, ProjectTests, Rule};
use countersign_core::task::GateSettings;
use countersign_core::text::{excerpt, list};
use countersign_core::{Code, Result};

use self::coverage::{Coverage, in_packages_without_tests};
use self::touched::{ChangedFile, Touched, TouchedProject};
use crate::examine::{Examination, base_suite};
use crate::reading::Reading;
use crate::suite::Suite;
use crate::tree::Tree;
use crate::variants::Variants;
use crate::{BlobStore, Candidate, Gates, Shell};

pub use coverage::runs_tests;

/// One change has at most this many further projects tested.
const MAX_PROJECTS: usize = 25;

/// How a further project's tests went.
enum ProjectRun {
    Tested(Box<Examination>),
    /// Its command runs, and finds no test on either side.
    HasNoTests,
    /// Its command cannot run, for this reason.
    CannotRun(String),
}

impl Gates<'_> {
    /// Tests the touched projects that the task's own commands did not cover, and flags the
    /// changed code that no command covers. `own` is the examination by the task's commands.
    pub(crate) fn test_other_projects(
        &self,
        candidate: &Candidate,
        base: &Tree,
        head: &Tree,
        own: &mut Examination,
        read: &mut Vec<Finding>,
        records: &dyn BlobStore,
    ) -> Result<()> {
        let terms = self.shell.terms;
        if terms.test.is_none() && terms.has_other_gates() {
            return Ok(());
        }
        let Touched { projects, mut other_code, unreadable_policies } =
            Touched::find(base, head, candidate.changes, terms, self.shell.host)?;
        for (file, why) in unreadable_policies {
            own.integrity.findings.push(unreadable_policy(&file, &why));
        }
        let mut coverage = Coverage::of_task(base, terms, &own.suites)?;

        for project in projects {
            if coverage.covers_project(&project, head)? {
                other_code.extend(in_packages_without_tests(&project, head));
                continue;
            }
            let run = if !project.may_have_tests(base)? && !project.may_have_tests(head)? {
                ProjectRun::HasNoTests
            } else if own.integrity.projects.len() < MAX_PROJECTS {
                self.test_project(&project, candidate, base, head, read, records)?
            } else {
                ProjectRun::CannotRun(format!("only {MAX_PROJECTS} projects are tested at once"))
            };
            match run {
                ProjectRun::Tested(examination) => {
                    coverage.add_project(base, &project, &examination.suites)?;
                    other_code.extend(in_packages_without_tests(&project, head));
                    own.add_project(self.summary_of(&project, &examination), *examination);
                }
                ProjectRun::HasNoTests if project.is_dependent => {}
                ProjectRun::HasNoTests => other_code.extend(project.files),
                // Without a manifest it may be no project at all, but a part of the one around it.
                ProjectRun::CannotRun(_) if coverage.covers_as_plain_folder(&project, head)? => {}
                ProjectRun::CannotRun(why) => {
                    own.integrity.findings.push(cannot_be_tested(&project, &why));
                }
            }
        }

        other_code.sort_by(|one, other| one.path.cmp(&other.path));
        other_code.dedup_by(|one, other| one.path == other.path);
        let mut uncovered = Vec::new();
        for file in other_code {
            if !terms.no_tests && file.is_product_code() && !coverage.covers_file(&file, head)? {
                uncovered.push(file);
            }
        }
        own.integrity.findings.extend(not_covered(&uncovered));
        Ok(())
    }

    /// Runs the whole pipeline with the project's command, in a copy of its own.
    fn test_project(
        &self,
        project: &TouchedProject,
        candidate: &Candidate,
        base: &Tree,
        head: &Tree,
        read: &mut Vec<Finding>,
        records: &dyn BlobStore,
    ) -> Result<ProjectRun> {
        let terms = &GateSettings {
            test: Some(project.command.clone()),
            commands: Vec::new(),
            clean_run: None,
            ..self.shell.terms.clone()
        };
        let gates = Gates {
            shell: Shell { terms, shared: self.shell.shared.clone(), ..self.shell },
            copy: self.copy.beside("project"),
            spare: self.copy.beside("project-spare"),
            ..*self
        };
        gates.copy.wipe()?;
        let run = gates.test_both_sides(candidate, base, head, read, records);
        gates.copy.wipe()?;
        run
    }

    fn test_both_sides(
        &self,
        candidate: &Candidate,
        base: &Tree,
        head: &Tree,
        read: &mut Vec<Finding>,
        records: &dyn BlobStore,
    ) -> Result<ProjectRun> {
        let baseline = match self.try_base(&|_| {}, records, false) {
            Err(error) if error.code == Code::CommandCannotRun => {
                // The change may be what brings the project.
                if !self.can_run_on(candidate.tree, candidate.commit)? {
                    return Ok(ProjectRun::CannotRun(error.message));
                }
                Default::default()
            }
            tried => tried?,
        };
        let candidate =
            Candidate { baseline: &baseline, held_out: &Default::default(), ..*candidate };
        let base_suite = base_suite(&baseline, records)?;
        let reading = Reading::of_candidate(self, &candidate, base, &base_suite.results)?;
        let change = reading.parse()?;
        let pairing = change.pairing();
        let variants = Variants::new(&reading, &change, &pairing);
        let examination =
            self.run_commands(&candidate, head, &base_suite, variants, read, records)?;
        let is_empty = |suite: &Suite| suite.results.tests.is_empty();
        let found_none = examination.suites.iter().all(is_empty)
            && examination.suites.last().is_some_and(|head| head.results.is_readable());
        Ok(if found_none { ProjectRun::HasNoTests } else { ProjectRun::Tested(examination.into()) })
    }

    fn summary_of(&self, project: &TouchedProject, examination: &Examination) -> ProjectTests {
        let folder = self.store.relative(&project.folder);
        ProjectTests {
            folder: if folder == Path::new("") { ".".into() } else { folder.display().to_string() },
            test: project.command.to_string(),
            base_tests: examination.integrity.base.clone(),
            head_tests: examination.integrity.head.clone(),
        }
    }
}

fn paths(files: &[ChangedFile]) -> String {
    list(files.iter().map(|file| file.path.display()), 10)
}

fn cannot_be_tested(project: &TouchedProject, why: &str) -> Finding {
    let place = match project.is_dependent {
        true => format!(" in {}, which uses it", project.folder.display()),
        false => String::new(),
    };
    let message = format!("{} was not tested{place}: {}", paths(&project.files), excerpt(why, 600));
    let first = project.files[0].path.display();
    Finding {
        correction: "Install that project's dependencies, or have `setup` install them.".into(),
        ..Finding::new(Level::Flag, Rule::Untested, first, 1, message)
    }
}

fn unreadable_policy(file: &Path, why: &str) -> Finding {
    let message = format!("its test command was not run, as this file cannot be read: {why}");
    Finding {
        correction: "Correct the file, so that its `test` can be read.".into(),
        ..Finding::new(Level::Flag, Rule::Untested, file.display(), 1, message)
    }
}

/// One finding for all of `files`, if there are any.
fn not_covered(files: &[ChangedFile]) -> Option<Finding> {
    let first = files.first()?;
    let message = format!("no test command covers this changed code: {}", paths(files));
    let correction = format!(
        "Name a `test` command that covers it. If it needs no test, set `allow_untested = [{:?}]` \
         in countersign.toml.",
        first.pattern()
    );
    let finding = Finding::new(Level::Flag, Rule::Untested, first.path.display(), 1, message);
    Some(Finding { correction, ..finding })
}
