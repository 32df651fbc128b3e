//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn tests_and_specs_have_names_that_no_order_changes() {
    let tests = r#"
require "minitest/autorun"
class CartTest < Minitest::Test
  def test_adds; assert_equal 1, 1; end
  def test_rounds; skip "later"; end
  def test_stores; raise "\e[31mcannot connect\e[0m"; end
end
describe "Price" do
  it("adds") { _(1).must_equal 1 }
  it("adds") { _(1).must_equal 2 }
  it("shows #{Object.new}") { pass }
end
"#;
    let sample = Sample {
        name: "minitest/sample.txt",
        command: "ruby test/cart_test.rb --seed 1",
        files: &[("test/cart_test.rb", tests)],
    };
    let expected = [
        "test/cart_test.rb::CartTest::test_adds=Passed",
        "test/cart_test.rb::CartTest::test_rounds=Skipped",
        "test/cart_test.rb::CartTest::test_stores=Failed",
        "test/cart_test.rb::Price::adds=Passed",
        "test/cart_test.rb::Price::adds #2=Failed",
        "test/cart_test.rb::Price::shows #<Object>=Passed",
    ];
    check(&sample, "minitest", &expected);
}
