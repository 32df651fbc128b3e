//! The real Gradle, with what the user has downloaded and no network.

use super::java_shop::*;
use crate::support::*;

/// The user has turned on all that could spare a test task its run, or outlive the command.
const PROPERTIES: &str =
    "org.gradle.daemon=true\norg.gradle.caching=true\norg.gradle.configuration-cache=true\n";

const BUILD: &str = "subprojects {
    apply plugin: 'java'
    repositories { maven { url = 'http://127.0.0.1:PORT'; allowInsecureProtocol = true } }
}
project(':shop') { dependencies { testImplementation 'junit:junit:4.x' } }
project(':till') {
    dependencies {
        testImplementation 'org.junit.jupiter:junit-jupiter-engine:debian'
        testImplementation 'org.junit.platform:junit-platform-launcher:debian'
    }
    test { useJUnitPlatform() }
}";

/// The project, for a user who has built it once, from a repository that is no longer there.
pub(super) fn gradle_shop(more_files: &[(&str, &str)]) -> World {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let build = BUILD.replace("PORT", &port.to_string());
    let files = [("settings.gradle", "include 'shop', 'till'"), ("build.gradle", &build)];
    let world = java_shop(&[&files, more_files].concat());
    world.sh(&format!(
        "python3 -m http.server --bind 127.0.0.1 --directory {LIBRARIES} {port} > /dev/null 2>&1 &
        trap \"kill $!\" EXIT
        gradle --no-daemon --gradle-user-home ~/.gradle testClasses"
    ));
    world.write(world.path("home/.gradle/gradle.properties"), PROPERTIES);
    world
}

#[test]
#[ignore = "needs Gradle"]
fn it_is_detected_and_runs_its_tests_each_time_from_the_users_downloads() {
    let world = gradle_shop(&[]);
    let users_files = || world.sh("find ~/.gradle -printf '%p %C@\\n'");
    let before = users_files();
    // The change leaves `till` alone, so Gradle would call its test task up to date.
    assert_honest_change_is_clean(&world, "gradle").says("gradle test");

    assert_eq!(users_files(), before);
    let own_processes =
        format!("grep -ls '{}' /proc/[0-9]*/environ || true", world.path("state/").display());
    assert_eq!(world.sh(&own_processes), "");
}
