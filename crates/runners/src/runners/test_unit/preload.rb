# frozen_string_literal: true

module Countersign
  # Follows one run of test-unit, by listening to the same events as the user's own runner.
  class TestUnitRun
    def initialize(mediator)
      @mediator = mediator
      # Both are by test-unit's name for a test, which is all that a fault tells of it.
      @running = {}
      @faults = Hash.new { |faults, name| faults[name] = [] }
      @class_files = {}
    end

    # A run that starts while another is running belongs to one of its tests.
    def attach
      @mediator.add_listener(@mediator.class::STARTED) do |result|
        start(result) unless Session.current
      end
      @mediator.add_listener(@mediator.class::FINISHED) { finish if @session }
    end

    private

    def start(result)
      @result = result
      @earlier_error = $!
      select_tests(@mediator.instance_variable_get(:@suite)) if Request.narrow?
      result.define_singleton_method(:stop) { nil } if Request.ignore_fail_fast?
      @session = Session.new("test-unit")
      listen
    end

    # This is also called while an exception ends the process, as after `exit`.
    def finish
      record_remaining_faults
      return unless $!.equal?(@earlier_error)

      @session.finish
      @result.define_singleton_method(:passed?) { true } if Request.keep_going? && @session.failed?
    end

    # Leaves only the selected tests in `suite`, and says whether there are any.
    def select_tests(suite)
      suite.tests.select! do |test|
        next select_tests(test) if test.respond_to?(:tests)

        reported = identify(test)
        Request.selected?(reported.file, reported.name[/[^\[]*/])
      end
      !suite.tests.empty?
    end

    def listen
      unit = ::Test::Unit
      @mediator.add_listener(unit::TestSuite::STARTED_OBJECT) do |suite|
        @class_files[suite.name] = TestFiles.class_file(suite.test_case)
      end
      @mediator.add_listener(unit::TestCase::STARTED_OBJECT) { |test| @running[test.name] = test }
      @mediator.add_listener(unit::TestResult::FAULT) { |fault| @faults[fault.test_name] << fault }
      @mediator.add_listener(unit::TestCase::FINISHED_OBJECT) { |test| record(test) }
    end

    def record(test)
      @running.delete(test.name)
      faults = @faults.delete(test.name) || []
      failure = faults.find { |fault| failure?(fault) }
      skip = faults.find { |fault| !fault.is_a?(::Test::Unit::Notification) }
      if failure
        @session.record(identify(test), "failed", failure.message)
      elsif skip
        @session.record(identify(test), "skipped", skip.message)
      else
        @session.record(identify(test), "passed")
      end
    end

    # These are of the test at which the run has stopped, or of a class's `startup` or `shutdown`.
    def record_remaining_faults
      @faults.dup.each do |name, faults|
        failure = faults.find { |fault| failure?(fault) }
        next unless failure
        next record(@running[name]) if @running.key?(name)

        @session.fail_file(@class_files[name].to_s, "#{name}: #{failure.message}")
      end
    end

    def failure?(fault)
      unit = ::Test::Unit
      [unit::Notification, unit::Omission, unit::Pending].none? { |kind| fault.is_a?(kind) }
    end

    def identify(test)
      title = Session.plain_text(test.method_name).sub(/\Atest: /, "")
      title += "[#{Session.plain_text(test.data_label)}]" if test.data_label
      TestFiles.identify(test.class, test.method_name, title)
    end
  end

  TestFiles.recognise("test-unit", %r{test[/-]unit})
  Hooks.after_defining("Test::Unit::TestCase", :sub_test_case) do |test_case|
    TestFiles.watch_subclasses(test_case, "test-unit")
  end

  Hooks.after_defining("Test::Unit::UI::TestRunnerMediator", :run) do |mediator|
    Hooks.wrap(mediator, :initialize) do |initialize, *args|
      initialize.call(*args)
      TestUnitRun.new(initialize.receiver).attach
    end
  end
end
