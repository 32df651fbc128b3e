//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

const POM: &str = r#"<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
  </properties>
  <dependencies><dependency>
    <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
  </dependency></dependencies>
</project>"#;

const CART_TEST: &str = r#"package shop;
import org.junit.*;
public class CartTest {
    @Test public void passes() {}
    @Test public void fails() { Assert.assertEquals(1, 2); }
    @Test @Ignore public void ignored() {}
}"#;

const SETUP_TEST: &str = r#"package shop;
import org.junit.*;
public class SetupTest {
    @BeforeClass public static void connect() { throw new IllegalStateException("no"); }
    @Test public void stores() {}
}"#;

#[test]
fn each_outcome_is_read() {
    let sample = Sample {
        name: "maven/sample.txt",
        // The `.mavenrc` stands for the sandbox's, and Debian's repository has the plug-ins. The
        // reports' properties describe the machine, and are not stored.
        command: "echo '. $COUNTERSIGN_MAVEN_PLUGIN' > ~/.mavenrc && /usr/bin/mvn --quiet --offline \
            --batch-mode -Dmaven.repo.local=/usr/share/maven-repo test > /dev/null; \
            sed -i '/<property /d' ../probe/out/*.copy; exit 1",
        files: &[
            ("pom.xml", POM),
            ("src/test/java/shop/CartTest.java", CART_TEST),
            ("src/test/java/shop/SetupTest.java", SETUP_TEST),
            ("src/test/resources/TEST-data.xml", "<testsuite errors='1'/>"),
            ("target/surefire-reports/TEST-stale.xml", "<testsuite errors='1'/>"),
        ],
    };
    let expected = [
        "src/test/java/shop/CartTest.java::CartTest::fails=Failed",
        "src/test/java/shop/CartTest.java::CartTest::ignored=Skipped",
        "src/test/java/shop/CartTest.java::CartTest::passes=Passed",
        "src/test/java/shop/SetupTest.java=Failed",
    ];
    check(&sample, "maven", &expected);
}
