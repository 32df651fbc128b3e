//! Tests what Maven and Gradle get of the user's home.

use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;
use crate::home::folders::HomeFolders;
use crate::variables::Variables;

/// A user's home in `user`, and a private one in `private`.
struct Homes {
    top: TempDir,
    folders: HomeFolders,
    variables: Variables,
}

impl Homes {
    fn new(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Self {
        let top = tempfile::tempdir().unwrap();
        let home = top.path().join("user");
        for (name, text) in files {
            fs::create_dir_all(home.join(name).parent().unwrap()).unwrap();
            fs::write(home.join(name), text).unwrap();
        }
        for folder in ["private", "cache"] {
            fs::create_dir_all(top.path().join(folder)).unwrap();
        }
        let own = variables.iter().map(|(name, value)| (name.into(), value.into()));
        let variables = Variables(own.chain([("HOME".into(), home.clone().into())]).collect());
        Self { top, folders: HomeFolders::new(&[home]), variables }
    }

    fn user(&self) -> UserHome<'_> {
        UserHome { folders: &self.folders, variables: &self.variables }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.top.path().join(name)
    }

    fn prepare(&self) -> Vec<(String, OsString)> {
        prepare(self.user(), &Policy::default(), &self.path("private"), &self.path("cache"))
            .unwrap()
    }
}

#[test]
fn settings_are_copied_only_if_they_hold_no_credential() {
    let maven = (".m2/settings.xml", "private/.m2/settings.xml");
    let gradle = (".gradle/gradle.properties", "cache/gradle/gradle.properties");
    for ((name, copy), text, is_copied) in [
        (maven, "<mirror><url>https://repo.example/maven</url></mirror><!-- a@b -->", true),
        (maven, "<localRepository>${user.home}/jars</localRepository>", true),
        (maven, "<server><password>hunter2</password></server>", false),
        (maven, "<!-- <passphrase>hunter2</passphrase> -->", false),
        (maven, "<httpHeaders><value>hunter2</value></httpHeaders>", false),
        (maven, "<url>https://me:hunter2@repo.example</url>", false),
        (gradle, "org.gradle.jvmargs=-Xmx2g -Duser.language=de\r\n", true),
        (gradle, "nexusPass hunter2", false),
        (gradle, "org.gradle.jvmargs=-Dhttp.proxyPassword=hunter2", false),
        (gradle, "t\0o\0k\0e\0n\0=\0x\0", false),
    ] {
        let homes = Homes::new(&[(name, text)], &[]);
        homes.prepare();
        let copied = fs::read_to_string(homes.path(copy)).ok();
        assert_eq!(copied.as_deref(), is_copied.then_some(text), "{text}");
    }
}

#[test]
fn a_moved_repository_is_found_even_in_hidden_settings() {
    let settings = "\u{feff}<settings><!-- <localRepository>/old</localRepository> -->
        <localRepository> ${user.home}/jars </localRepository><password>a</password></settings>";
    let homes = Homes::new(&[(".m2/settings.xml", settings)], &[]);
    assert_eq!(moved_maven_repository(homes.user()), Some(homes.path("user/jars")));
    let homes = Homes::new(&[], &[("MAVEN_OPTS", "-Xmx1g -Dmaven.repo.local=/jars")]);
    assert_eq!(moved_maven_repository(homes.user()), Some("/jars".into()));
    assert!(homes.prepare().contains(&("MAVEN_OPTS".to_owned(), "-Xmx1g".into())));
}

#[test]
fn options_with_a_credential_are_not_handed_on() {
    let homes = Homes::new(&[], &[("GRADLE_OPTS", "-Dhttp.proxyPassword=hunter2")]);
    assert!(homes.prepare().iter().all(|(name, _)| name != "GRADLE_OPTS"));
}

#[test]
fn a_wrapper_finds_its_download_and_can_take_its_own_lock() {
    let folder = "wrapper/dists/gradle-9-bin/abc";
    let names = ["gradle-9/bin/gradle", "gradle-9-bin.zip.ok", "gradle-9-bin.zip.lck"];
    let paths = names.map(|name| format!(".gradle/{folder}/{name}"));
    let homes = Homes::new(&paths.each_ref().map(|path| (path.as_str(), "")), &[]);
    homes.prepare();
    let own = homes.path("cache/gradle").join(folder);
    assert!(!own.is_symlink());
    assert_eq!(names.map(|name| own.join(name).exists()), [true, true, false]);
}

#[test]
fn no_link_that_a_process_has_left_is_written_through() {
    let homes = Homes::new(&[("notes/own.txt", "mine")], &[]);
    symlink(homes.path("user/notes/own.txt"), homes.path("private/.mavenrc")).unwrap();
    symlink(homes.path("user/notes"), homes.path("cache/gradle")).unwrap();
    homes.prepare();
    assert_eq!(entries(&homes.path("user/notes")), [homes.path("user/notes/own.txt")]);
    assert_eq!(fs::read_to_string(homes.path("user/notes/own.txt")).unwrap(), "mine");
}
