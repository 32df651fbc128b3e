# frozen_string_literal: true

module Countersign
  # Follows one run of RSpec, from the loading of its files to its end.
  class RSpecRun
    def initialize(runner)
      @runner = runner
      @configuration = runner.instance_variable_get(:@configuration)
      @world = runner.instance_variable_get(:@world)
      # The file that gets the blame for a failure outside any example.
      @last_file = ""
    end

    def run
      Request.write_late_edits
      @session = Session.new("rspec")
      @configuration.backtrace_exclusion_patterns += [Regexp.new(Regexp.escape(Request::FOLDER))]
      watch_loading
      watch_errors_outside_examples
      Hooks.wrap(@runner.singleton_class, :run_specs) do |run_specs, groups|
        start
        run_specs.call(groups)
      end
      status = yield
      @session.finish
      Request.keep_going? && @session.failed? && @tests ? 0 : status
    end

    def example_passed(notification)
      return record(notification, "skipped", "this is a dry run") if @configuration.dry_run?

      record(notification, "passed", "")
    end

    def example_failed(notification)
      record(notification, "failed", describe(notification.example.execution_result.exception))
    end

    def example_pending(notification)
      result = notification.example.execution_result
      outcome = result.pending_exception ? "expected_failure" : "skipped"
      record(notification, outcome, result.pending_message)
    end

    private

    def watch_loading
      return unless @configuration.respond_to?(:load_file_handling_errors, true)

      Hooks.wrap(@configuration.singleton_class, :load_file_handling_errors) do |load, how, file|
        is_spec_file = how == :load
        next if is_spec_file && TestFiles.unneeded?(file)

        @last_file = is_spec_file ? file : required_file(file)
        load.call(how, file)
        @world.wants_to_quit = false if is_spec_file && Request.keep_going?
      end
    end

    # The file behind an option such as `--require spec_helper`.
    def required_file(name)
      file = File.expand_path(name.sub(/(\.rb)?\z/, ".rb"), @configuration.default_path)
      File.file?(file) ? file : name
    end

    # Asking for the reporter now would fix its output before the user's settings are read.
    def watch_errors_outside_examples
      reporter_class = ::RSpec::Core::Reporter
      return unless reporter_class.method_defined?(:notify_non_example_exception)

      Hooks.wrap(reporter_class, :notify_non_example_exception) do |notify, error, context|
        is_ours = notify.receiver.instance_variable_get(:@configuration).equal?(@configuration)
        file = (@tests && TestFiles.file_on_stack(error.backtrace_locations)) || @last_file
        @session.fail_file(file, "#{context} #{describe(error)}") if is_ours
        notify.call(error, context)
      end
    end

    def start
      groups = @world.example_groups.flat_map(&:descendants)
      @tests = {}.compare_by_identity
      groups.flat_map(&:examples).each { |example| @tests[example] = identify(example) }
      Session.number_namesakes(@tests.values)
      @configuration.force(fail_fast: false) if Request.ignore_fail_fast?
      select_tests(groups) if Request.narrow?
      events = %i[example_passed example_failed example_pending]
      @configuration.reporter.register_listener(self, *events)
    end

    def select_tests(groups)
      @configuration.force(fail_if_no_examples: false)
      groups.each do |group|
        @world.filtered_examples[group] = group.filtered_examples.select do |example|
          Request.selected?(@tests[example].file, @tests[example].name)
        end
      end
    end

    # RSpec names an example that has no title after its last matcher, and only once it has run.
    def identify(example)
      metadata = example.metadata
      title = metadata[:description].to_s.empty? ? "example" : metadata[:description]
      groups = example.example_group.parent_groups.reverse.map(&:description)
      source = metadata[:absolute_file_path]
      file = File.expand_path(metadata[:rerun_file_path] || source, Session::START_FOLDER)
      ReportedTest.new(file, Session.test_name(groups + [title]), source, metadata[:line_number])
    end

    def record(notification, outcome, message)
      test = @tests[notification.example] || identify(notification.example)
      @last_file = test.file
      @session.record(test, outcome, message)
    end

    def describe(error)
      if error.respond_to?(:all_exceptions)
        error.all_exceptions.map { |part| describe(part) }.join("\n")
      elsif error.class.name.to_s.start_with?("RSpec::")
        Session.plain_text(error.message).strip
      else
        Session.describe_error(error)
      end
    end
  end

  Hooks.after_defining("RSpec::Core::Runner", :run_specs) do |runner|
    Hooks.wrap(runner, :run) do |run, *args|
      Session.current ? run.call(*args) : RSpecRun.new(run.receiver).run { run.call(*args) }
    end
  end
end
