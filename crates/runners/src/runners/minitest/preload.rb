# frozen_string_literal: true

module Countersign
  # Follows one call of `Minitest.run`.
  class MinitestRun
    class << self
      def attach(minitest)
        TestFiles.watch_subclasses(minitest::Runnable, "minitest")
        Hooks.wrap(minitest.singleton_class, :run) do |run, *args|
          Session.current ? run.call(*args) : new(minitest).run { run.call(*args) }
        end
      end
    end

    def initialize(minitest)
      @minitest = minitest
      @session = nil
      @interrupted = false
      @ran_any = false
    end

    def run
      watch_start
      passed = yield
      return passed unless @session

      # An interruption is how Rails stops at the first failure. Minitest 5 exits 0 after any other.
      @session.finish if !@interrupted || (@session.failed? && !Request.ignore_fail_fast?)
      return true if Request.keep_going? && @session.failed? && !@interrupted

      passed || (Request.narrow? && !@ran_any)
    end

    def record(result)
      @ran_any = true
      test = find_test(result)
      failure = result.failures.find { |found| !found.is_a?(@minitest::Skip) }
      if failure
        @session.record(test, "failed", describe(failure))
      elsif result.skipped?
        @session.record(test, "skipped", result.failure.message)
      else
        @session.record(test, "passed")
      end
    end

    private

    # By the time that the plug-ins have started, all tests are defined and the reporter is made.
    def watch_start
      Hooks.wrap(@minitest.singleton_class, :init_plugins) do |init_plugins, options|
        init_plugins.call(options).tap { start unless @session }
      end
      name = @minitest.respond_to?(:run_all_suites) ? :run_all_suites : :__run
      Hooks.wrap(@minitest.singleton_class, name) do |run_suites, *args|
        note_interruption { run_suites.call(*args) }
      end
    end

    def note_interruption
      yield
    rescue Interrupt
      @interrupted = true
      raise
    end

    def start
      @tests = list_tests
      @session = Session.new("minitest")
      select_tests if Request.narrow?
      Hooks.wrap(@minitest.reporter.singleton_class, :record) do |users_record, result|
        record(result)
        pass_on(users_record, result)
      end
    end

    def pass_on(users_record, result)
      users_record.call(result)
    rescue Interrupt
      raise unless Request.ignore_fail_fast?
    end

    # Each test, by all that a result tells of it. Asking for `runnable_methods` would use up random
    # numbers, and so change the order that a seed gives.
    def list_tests
      tests = {}
      @minitest::Runnable.runnables.each do |test_class|
        test_class.methods_matching(/^test_/).sort.each do |name|
          tests[key(test_class, name)] = TestFiles.identify(test_class, name, title(name))
        end
      end
      Session.number_namesakes(tests.values)
      tests
    end

    def key(test_class, name)
      [test_class.name, name, test_class.instance_method(name).source_location]
    end

    # The number in the name of an `it` changes whenever one is added above it.
    def title(method_name)
      Session.plain_text(method_name).sub(/\Atest_\d{4}_/, "")
    end

    def select_tests
      Hooks.wrap(@minitest::Test.singleton_class, :runnable_methods) do |runnable_methods|
        runnable_methods.call.select do |name|
          test = @tests[key(runnable_methods.receiver, name.to_s)]
          test.nil? || Request.selected?(test.file, test.name)
        end
      end
    end

    def find_test(result)
      # Before version 5.11, a test is its own result.
      unless result.respond_to?(:klass)
        return @tests[key(result.class, result.name)] ||
               TestFiles.identify(result.class, result.name, title(result.name))
      end

      # A plug-in can make up a result, as for a hook that has failed.
      @tests.fetch([result.klass, result.name.to_s, result.source_location]) do
        name = Session.test_name([result.klass, title(result.name)])
        ReportedTest.new(Array(result.source_location).first.to_s, name)
      end
    end

    def describe(failure)
      is_error = failure.is_a?(@minitest::UnexpectedError)
      is_error ? Session.describe_error(failure.error) : failure.message
    end
  end

  TestFiles.recognise("minitest", %r{minitest/|rails/test_help})
  Hooks.after_defining("Minitest", :init_plugins) { |minitest| MinitestRun.attach(minitest) }
end
