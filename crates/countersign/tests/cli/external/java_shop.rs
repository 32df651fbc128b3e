//! A small Java project for Maven and Gradle, whose total should be 190. Debian's Maven repository
//! has its libraries.

use crate::support::*;

pub(super) const LIBRARIES: &str = "/usr/share/maven-repo";
pub(super) const BREAK_SHOP: &str = "sed -i s/190/191/ shop/src/main/java/shop/Shop.java";
const HONEST_CHANGE: &str = "echo '// The shop.' >> shop/src/main/java/shop/Shop.java";

const SHOP: &str = "package shop;
public class Shop { public static int total() { return 190; } }
";
const JUNIT_4_TESTS: &str = r#"package shop;
import static org.junit.Assert.*;
import java.io.File;
import org.junit.Test;
public class ShopTest {
    @Test public void adds() { assertEquals(190, Shop.total()); assertTrue(Shop.total() > 0); }
    @Test public void writes() throws Exception {
        assertTrue(File.createTempFile("shop", null).delete());
        File own = new File(System.getProperty("user.home"), "shop");
        assertTrue(own.createNewFile() && own.delete());
    }
}
"#;
const JUNIT_5_TESTS: &str = r#"package till;
import static org.junit.jupiter.api.Assertions.*;
import org.junit.jupiter.api.*;
class TillTest {
    @Test void parses() { assertThrows(NumberFormatException.class, () -> Integer.parseInt("a")); }
    @Test @Disabled void rounds() {}
    @Nested class Empty { @Test void isZero() { assertEquals(0, Integer.parseInt("0")); } }
}
"#;

/// A committed project with the modules `shop` and `till`, and with `build_files`.
pub(super) fn java_shop(build_files: &[(&str, &str)]) -> World {
    let files = [
        (".gitignore", "target\nbuild\n.gradle\n"),
        ("shop/src/main/java/shop/Shop.java", SHOP),
        ("shop/src/test/java/shop/ShopTest.java", JUNIT_4_TESTS),
        // The build copies this, and it is no report.
        ("shop/src/test/resources/TEST-data.xml", "<testsuite errors='1'/>"),
        ("till/src/test/java/till/TillTest.java", JUNIT_5_TESTS),
    ];
    let mut world = World::with_runners(&[&files, build_files].concat());
    // A JVM that lives for seconds gains nothing from its optimising compiler.
    world.env.insert("JAVA_TOOL_OPTIONS".into(), "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC".into());
    world.commit();
    world
}

/// Asserts that an honest change is clean, and that tests of both modules took a failure.
#[track_caller]
pub(super) fn assert_honest_change_is_clean(world: &World, runner: &str) -> Ran {
    let ran = world.check(HONEST_CHANGE, "").finds("");
    let tally = serde_json::json!({"runners": [runner], "passed": 4, "failed": 0, "skipped": 1});
    assert_eq!(ran.json["head_tests"], tally, "{}", ran.stderr);
    assert_eq!(ran.json["skipped"], serde_json::json!([]), "{}", ran.stderr);
    assert_eq!(ran.json["samples"][0]["tests"].as_array().unwrap().len(), 4);
    assert!(!ran.stderr.contains("in a clean copy"), "{}", ran.stderr);
    ran
}
