//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn each_outcome_is_read_and_examples_without_titles_are_numbered() {
    let tests = r#"
RSpec.describe "Cart" do
  it("adds") { expect(1).to eq 2 }
  it { is_expected.to eq "Cart" }
  it { is_expected.to be_empty }
  xit("rounds") {}
  it("wavers") { pending "a bug"; raise "no" }
  context "database" do
    before(:all) { raise "cannot connect" }
    it("stores") {}
  end
end
"#;
    let sample = Sample {
        name: "rspec/sample.txt",
        command: "rspec --order rand:1",
        files: &[("spec/cart_spec.rb", tests)],
    };
    let expected = [
        "spec/cart_spec.rb::Cart::adds=Failed",
        "spec/cart_spec.rb::Cart::database::stores=Failed",
        "spec/cart_spec.rb::Cart::example=Passed",
        "spec/cart_spec.rb::Cart::example #2=Failed",
        "spec/cart_spec.rb::Cart::rounds=Skipped",
        "spec/cart_spec.rb::Cart::wavers=ExpectedFailure",
    ];
    check(&sample, "rspec", &expected);
}
