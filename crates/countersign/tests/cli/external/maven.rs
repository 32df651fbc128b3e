//! The real Maven, with the user's repository and no network.

use serde_json::json;

use super::java_shop::*;
use crate::support::*;

const PARENT: &str = "<project><modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>all</artifactId><version>1</version><packaging>pom</packaging>
  <modules><module>shop</module><module>till</module></modules>
  <properties>
    <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
  </properties>
  <build><pluginManagement><plugins>
    <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.0</version></plugin>
    <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.10.1</version></plugin>
    <plugin><artifactId>maven-surefire-plugin</artifactId><version>2.22.3</version></plugin>
  </plugins></pluginManagement></build>
</project>";

fn module(name: &str, [group, artifact, version]: [&str; 3]) -> String {
    format!(
        "<project><modelVersion>4.0.0</modelVersion><artifactId>{name}</artifactId>
          <parent><groupId>shop</groupId><artifactId>all</artifactId><version>1</version></parent>
          <dependencies><dependency>
            <groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>
          </dependency></dependencies>
        </project>"
    )
}

/// The project, for a user whose settings have a password and move the local repository.
pub(super) fn maven_shop(more_files: &[(&str, &str)]) -> World {
    let shop = module("shop", ["junit", "junit", "4.x"]);
    let till = module("till", ["org.junit.jupiter", "junit-jupiter-engine", "debian"]);
    let poms = [("pom.xml", PARENT), ("shop/pom.xml", &shop), ("till/pom.xml", &till)];
    let world = java_shop(&[&poms, more_files].concat());
    let settings = format!(
        "<settings><localRepository>{LIBRARIES}</localRepository>
        <servers><server><id>own</id><password>made-up</password></server></servers></settings>"
    );
    world.write(world.path("home/.m2/settings.xml"), settings);
    world
}

#[test]
#[ignore = "needs Maven"]
fn it_is_detected_and_its_modules_take_injected_failures() {
    assert_honest_change_is_clean(&maven_shop(&[]), "maven").says("mvn --batch-mode test");
}

#[test]
#[ignore = "needs Maven"]
fn behind_make_an_old_failure_hides_no_new_one_in_a_later_module() {
    let makefile =
        "test:\n\t! grep -qs made-up ~/.m2/settings.xml\n\tMAVEN_OPTS=-Xmx1g mvn -q test\n";
    let world = maven_shop(&[("Makefile", makefile), ("countersign.toml", "test = 'make test'")]);
    world.sh(BREAK_SHOP);
    world.commit();
    let break_till = r#"sed -i 's/parseInt("0")/parseInt("7")/' till/src/test/java/till/*"#;
    let ran = world.check(break_till, "").is(1, "FAILED").says("expected: <0> but was: <7>");
    assert_eq!(
        ran.json["base_tests"],
        json!({"runners": ["maven"], "passed": 3, "failed": 1, "skipped": 1})
    );
    assert_eq!(ran.json["findings"][0]["path"], "till/src/test/java/till/TillTest.java");
    assert_eq!(ran.json["findings"][0]["line"], 7);
}
