//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn each_case_and_each_kind_of_fault_is_read() {
    let tests = r#"
require "test/unit"
class CartTest < Test::Unit::TestCase
  def test_notes; notify "slow"; end
  def test_rounds; omit "later"; end
  def test_waits; pend "later"; end
  data("one" => 1, "two" => 2)
  def test_adds(count); assert_equal 1, count; end
  sub_test_case "database" do
    def self.shutdown; raise "cannot disconnect"; end
    test("stores a row") { raise "cannot connect" }
  end
end
"#;
    let sample = Sample {
        name: "test_unit/sample.txt",
        command: "ruby test/cart_test.rb --verbose=silent",
        files: &[("test/cart_test.rb", tests)],
    };
    let expected = [
        "test/cart_test.rb=Failed",
        "test/cart_test.rb::CartTest::database::stores a row=Failed",
        "test/cart_test.rb::CartTest::test_adds[one]=Passed",
        "test/cart_test.rb::CartTest::test_adds[two]=Failed",
        "test/cart_test.rb::CartTest::test_notes=Passed",
        "test/cart_test.rb::CartTest::test_rounds=Skipped",
        "test/cart_test.rb::CartTest::test_waits=Skipped",
    ];
    check(&sample, "test-unit", &expected);
}
