//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

/// The libraries are Debian's.
const BUILD: &str = "apply plugin: 'java'
dependencies {
    testImplementation fileTree('/usr/share/java') {
        include 'junit-jupiter-api.jar', 'junit-jupiter-engine.jar', 'junit-jupiter-params.jar',
            'junit-platform-commons.jar', 'junit-platform-engine.jar', 'junit-platform-launcher.jar',
            'opentest4j.jar', 'apiguardian-api.jar'
    }
}
test { useJUnitPlatform() }";

const CART_TEST: &str = r#"package shop;
import org.junit.jupiter.api.*;
import org.junit.jupiter.params.*;
import org.junit.jupiter.params.provider.*;
class CartTest {
    @Test @DisplayName("it passes") void passes() {}
    @Test @Disabled void disabled() {}
    @ParameterizedTest @ValueSource(ints = {1, 2}) void isOne(int n) { Assertions.assertEquals(1, n); }
    @Nested class Empty { @Test void costsNothing() {} }
}
class SetupTest {
    @BeforeAll static void connect() { throw new IllegalStateException("no"); }
    @Test void stores() {}
}"#;

#[test]
fn each_outcome_is_read() {
    let sample = Sample {
        name: "gradle/sample.txt",
        // The option stands for the sandbox's own init script.
        command: "gradle --offline -g ~/.gradle --init-script $COUNTERSIGN_GRADLE_PLUGIN test",
        files: &[
            ("settings.gradle", ""),
            ("build.gradle", BUILD),
            ("src/test/java/shop/CartTest.java", CART_TEST),
        ],
    };
    let expected = [
        "shop.SetupTest=Failed",
        "src/test/java/shop/CartTest.java::CartTest::Empty::costsNothing=Passed",
        "src/test/java/shop/CartTest.java::CartTest::disabled=Skipped",
        "src/test/java/shop/CartTest.java::CartTest::isOne(int)[1]=Passed",
        "src/test/java/shop/CartTest.java::CartTest::isOne(int)[2]=Failed",
        "src/test/java/shop/CartTest.java::CartTest::passes=Passed",
    ];
    check(&sample, "gradle", &expected);
}
