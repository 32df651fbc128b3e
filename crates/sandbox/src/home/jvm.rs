//! Lets Maven and Gradle use what the user has downloaded, without writing to it.
//!
//! Both want to write beside their downloads, and neither looks at `HOME`. So the private home gets
//! a `.mavenrc`, and the private caches a Gradle folder with an init script. The user's settings are copied
//! there if they hold no credential.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use quick_xml::events::Event;
use tracing::debug;

use super::folders::{UserHome, entries};
use super::private::{make_folders, make_link};
use crate::policy::Policy;

/// The variable that names a script for Maven's start script to source.
pub const MAVEN_PLUGIN_VARIABLE: &str = "COUNTERSIGN_MAVEN_PLUGIN";
/// The variable that names a further init script for Gradle.
pub const GRADLE_PLUGIN_VARIABLE: &str = "COUNTERSIGN_GRADLE_PLUGIN";

/// The Gradle folder among the private caches, where the compiled build scripts last as long as other
/// caches do. A link to its `caches` from the home would not do: Gradle then deletes its own locks.
const GRADLE_FOLDER: &str = "gradle";
/// The user's variables that are handed on, unless they hold a credential.
const OPTION_VARIABLES: [&str; 5] =
    ["JAVA_TOOL_OPTIONS", "JAVA_OPTS", "MAVEN_OPTS", "MAVEN_ARGS", "GRADLE_OPTS"];
const REPOSITORY_OPTION: &str = "-Dmaven.repo.local=";
/// Users name their properties freely, so settings with any of these stay hidden.
const CREDENTIAL_WORDS: [&str; 9] =
    ["pass", "pwd", "secret", "token", "key", "credential", "auth", "login", "header"];

/// The user's local Maven repository, if their options or settings move it from `~/.m2`.
pub(super) fn moved_maven_repository(user: UserHome) -> Option<PathBuf> {
    let from_option = ["MAVEN_ARGS", "MAVEN_OPTS"].iter().find_map(|name| {
        let mut words = user.variables.get(name)?.to_str()?.split_whitespace();
        words.find_map(|word| word.strip_prefix(REPOSITORY_OPTION)).map(PathBuf::from)
    });
    let from_settings = || {
        let settings = in_home(user, ".m2/settings.xml")?;
        let folder = local_repository(&fs::read_to_string(&settings).ok()?)?;
        let home = settings.parent()?.parent()?.to_string_lossy();
        Some(folder.replace("${user.home}", &home).replace("${env.HOME}", &home).into())
    };
    from_option.or_else(from_settings).filter(|folder| folder.is_absolute())
}

/// The text of the element `localRepository` in Maven's `settings`.
fn local_repository(settings: &str) -> Option<String> {
    let mut reader = quick_xml::Reader::from_str(settings);
    let mut is_inside = false;
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) => is_inside = tag.name().0 == "localRepository",
            Event::Text(text) if is_inside => return Some(text.trim().to_owned()),
            Event::End(_) => is_inside = false,
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// Prepares the private `home` for both tools, and returns the variables that they need. `cache` is
/// the folder for a process's caches.
pub(crate) fn prepare(
    user: UserHome,
    policy: &Policy,
    home: &Path,
    cache: &Path,
) -> Result<Vec<(String, OsString)>> {
    let mut variables = users_options(user);
    if !policy.reaches_internet() {
        variables.push(("COUNTERSIGN_OFFLINE".to_owned(), "1".into()));
    }
    PrivateSetup { user, policy, top: home }.prepare_maven().at("write in", home)?;

    let users_gradle = user.variables.path("GRADLE_USER_HOME").or_else(|| in_home(user, ".gradle"));
    let setup = PrivateSetup { user, policy, top: cache };
    setup.prepare_gradle(users_gradle.as_deref()).at("write in", cache)?;
    variables.push(("GRADLE_USER_HOME".to_owned(), cache.join(GRADLE_FOLDER).into()));
    if let Some(caches) = users_gradle.map(|folder| folder.join("caches"))
        && caches.join("modules-2").is_dir()
    {
        variables.push(("GRADLE_RO_DEP_CACHE".to_owned(), caches.into()));
    }
    Ok(variables)
}

/// The user's options for Java's tools, without those that point into the user's own home.
fn users_options(user: UserHome) -> Vec<(String, OsString)> {
    let points_home = |word: &&str| {
        word.starts_with("-Duser.home=")
            || word.starts_with("-Dgradle.user.home=")
            || word.strip_prefix(REPOSITORY_OPTION).is_some_and(|folder| folder.starts_with('/'))
    };
    let mut variables = Vec::new();
    for name in OPTION_VARIABLES {
        let Some(value) = user.variables.get(name).and_then(|value| value.to_str()) else {
            continue;
        };
        let words: Vec<&str> = value.split(' ').filter(|word| !points_home(word)).collect();
        let options = words.join(" ");
        if may_hold_credential(&options) {
            debug!(name, "a variable is not handed on, as it may hold a credential");
        } else if !options.is_empty() {
            variables.push((name.to_owned(), options.into()));
        }
    }
    variables
}

/// The path `name` in the first home folder that has it. Java's is the account's, whatever `HOME` says.
fn in_home(user: UserHome, name: &str) -> Option<PathBuf> {
    let homes = user.variables.home().into_iter().chain(user.folders.paths.iter().cloned());
    homes.map(|home| home.join(name)).find(|path| path.exists())
}

fn may_hold_credential(text: &str) -> bool {
    let text = text.to_lowercase();
    let has_login = text.split("://").skip(1).any(|address| {
        address.split(['/', '<', ' ', '\n']).next().is_some_and(|host| host.contains('@'))
    });
    has_login || CREDENTIAL_WORDS.iter().any(|word| text.contains(word))
}

/// Writes into the private folder `top`.
struct PrivateSetup<'a> {
    user: UserHome<'a>,
    policy: &'a Policy,
    top: &'a Path,
}

impl PrivateSetup<'_> {
    fn prepare_maven(&self) -> io::Result<()> {
        self.write(Path::new(".mavenrc"), include_bytes!("mavenrc.sh"))?;
        if let Some(file) = in_home(self.user, ".mavenrc") {
            self.copy_settings(&file, Path::new(".mavenrc-user"))?;
        }
        // A link at either place is a grant of the user's.
        let place = Path::new(".m2/settings.xml");
        let is_granted = place.ancestors().take(2).any(|path| self.top.join(path).is_symlink());
        match in_home(self.user, ".m2/settings.xml") {
            Some(file) if !is_granted => self.copy_settings(&file, place),
            _ => Ok(()),
        }
    }

    fn prepare_gradle(&self, users_folder: Option<&Path>) -> io::Result<()> {
        let own = Path::new(GRADLE_FOLDER);
        self.write(&own.join("init.d/countersign.gradle"), include_bytes!("init.gradle"))?;

        let Some(users) = users_folder else { return Ok(()) };
        let place = |path: &Path| own.join(path.strip_prefix(users).unwrap_or(path));
        let mut settings = entries(&users.join("init.d"));
        let names = ["gradle.properties", "init.gradle", "init.gradle.kts"];
        settings.extend(names.map(|name| users.join(name)));
        for file in settings {
            self.copy_settings(&file, &place(&file))?;
        }

        // Gradle takes a lock beside each download, so only the downloads themselves are links.
        let mut downloads = entries(&users.join("jdks"));
        for version in entries(&users.join("wrapper/dists")) {
            downloads.extend(entries(&version).iter().flat_map(|source| entries(source)));
        }
        for path in downloads {
            if path.is_dir()
                || path.extension().is_some_and(|ending| ending == "ok" || ending == "zip")
            {
                make_link(self.top, &place(&path), &path)?;
            }
        }
        Ok(())
    }

    /// Copies a file of the user's to `place`, if it holds no credential or the user has granted it.
    fn copy_settings(&self, file: &Path, place: &Path) -> io::Result<()> {
        let Ok(bytes) = fs::read(file) else { return Ok(()) };
        let is_granted =
            self.policy.read.iter().chain(&self.policy.write).any(|grant| {
                grant == file || (grant.ends_with(".gradle") && file.starts_with(grant))
            });
        // The zero bytes of UTF-16 would hide every word.
        let text = String::from_utf8_lossy(&bytes).replace('\0', "");
        if may_hold_credential(&text) && !is_granted {
            debug!(path = %file.display(), "these settings stay hidden, as they may hold a credential");
            return Ok(());
        }
        self.write(place, &bytes)
    }

    /// Writes a file in the private folder. An earlier process may have left a link in its place.
    fn write(&self, place: &Path, contents: &[u8]) -> io::Result<()> {
        make_folders(self.top, place.parent().unwrap_or(Path::new("")))?;
        let path = self.top.join(place);
        match path.symlink_metadata() {
            Ok(existing) if existing.is_dir() => fs::remove_dir_all(&path)?,
            Ok(existing) if existing.is_file() && fs::read(&path)? == contents => return Ok(()),
            Ok(_) => fs::remove_file(&path)?,
            Err(_) => {}
        }
        match File::create_new(&path) {
            // Another thread has made it.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            file => file?.write_all(contents),
        }
    }
}

#[cfg(test)]
#[path = "jvm_tests.rs"]
mod tests;
