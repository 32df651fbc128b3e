use crate::languages::testing::{check, injected};

#[test]
fn tests_are_found_with_their_groups_and_marks() {
    let text = r#"
class CartTest < Minitest::Test
  def setup; end
  def test_sum; total; end
  def test_later
    skip unless windows?
  end
  def test_names; skip = 1; cart.skip(skip); end
  def test_short = total
  def test_guarded
    assert total
  rescue => e
  end
  test "rounds up" do omit "later" end
end
RSpec.describe Shop::Cart do
  it("adds #{count}") { total }
  it { total }
  it "is not written"
  it("waits", pending: "a bug") { total }
  xcontext "empty" do
    specify(title) { total }
  end
end
"#;
    let expected = [
        "CartTest/test_sum",
        "CartTest/test_later [disabled]",
        "CartTest/test_names",
        "CartTest/test_short [no injection]",
        "CartTest/test_guarded [no injection]: loose swallowed",
        "CartTest/rounds up [disabled]",
        "Shop::Cart/adds #{count}",
        "Shop::Cart/example",
        "Shop::Cart/is not written [disabled] [no injection]",
        "Shop::Cart/waits [disabled]",
        "Shop::Cart/empty/#{} [disabled]",
    ];
    check("cart_test.rb", text, &expected);
}

#[test]
fn each_assertion_is_judged() {
    for (assertion, expected) in [
        ("assert_equal 2, total, 'why'", "exact"),
        ("assert_equal 2, @total", "exact"),
        (r##"assert_equal "2", "#{total}""##, "exact"),
        ("assert_equal :a, :a, why", "vacuous"),
        ("assert_equal total, total", "vacuous"),
        ("assert total == 2", "exact"),
        ("assert total || true", "vacuous"),
        ("assert_kind_of Integer, total", "loose"),
        ("assert_in_delta 2, total, 0.1", "near"),
        ("assert_raises(KeyError) { total }", "exact"),
        ("assert_raises(StandardError) { total }", "loose"),
        ("assert_parses '1'", "loose"),
        ("_(total).must_equal 2", "exact"),
        ("_(2).must_equal 2", "vacuous"),
        ("expect(total).to eq(2)", "exact"),
        ("is_expected.to eq(2)", "exact"),
        ("expect(total).not_to eq(2)", "loose"),
        ("expect(total).to be > 2", "loose"),
        ("expect(total).to be", "loose"),
        ("expect(true).to be true", "vacuous"),
        ("expect(total).to be_within(0.1).of(2)", "near"),
        ("expect { total }.to raise_error(KeyError)", "exact"),
        ("expect { total }.to raise_error", "loose"),
        ("total.should == 2", "exact"),
        ("assert total if false", "loose swallowed"),
        ("assert(total) rescue nil", "loose swallowed"),
        ("next\nassert total", "loose swallowed"),
        ("begin\nassert total\nrescue Minitest::Assertion\nend", "loose swallowed"),
        ("begin\nassert total\nrescue Exception\nraise\nend", "loose"),
        ("begin\nflunk\nrescue KeyError\nend", "loose"),
    ] {
        let text = format!("it 'a' do\nallow(a).to receive(:b)\n{assertion}\nend");
        check("a_spec.rb", &text, &[&format!("a: {expected}")]);
    }
}

#[test]
fn the_failure_uses_the_tests_own_assertions_and_moves_no_line() {
    let body = "assert_equal 1, f\r\n  assert_raises(KeyError) { g }\r\nend";
    let failure = "begin; assert_equal(1007, 1008); rescue ::Exception; \
                   assert_raises(::ArgumentError) { 1007 }; end; ";
    let start = "\u{feff}def test_a\r\n  # why\r\n  ";
    assert_eq!(injected("test_a.rb", &format!("{start}{body}")), format!("{start}{failure}{body}"));
    assert_eq!(
        injected("a_spec.rb", "it { is_expected.to eq 1 }"),
        "it { expect(1007).to eq(1008); is_expected.to eq 1 }"
    );
    assert_eq!(injected("a_spec.rb", "it { |a| f }"), "it { |a| raise \"1007 is not 1008\"; f }");
}
