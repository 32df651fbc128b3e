# frozen_string_literal: true

module Countersign
  # Which file each test belongs to, and the loading of those files. Minitest and test-unit load
  # none themselves: Rake's loader or a `ruby -e` requires one after the other, and the tests run
  # as the process exits.
  module TestFiles
    LOADERS = ["-e", "rake_test_loader.rb"].freeze
    USUAL_NAME = /\A(?!.*helper\.rb\z)((test|spec|tc)_.*|.*_(test|spec))\.rb\z/.freeze
    TEST_DEFINITION = /^\s*(def test|(test|it|specify|(RSpec\.)?describe)[ (])/.freeze

    @class_files = {}.compare_by_identity
    @failures = {}
    @runner = nil
    @libraries = {}
    @loading = false
    @exited_while_loading = false

    class << self
      # Notes the `library` that the tests of `runner` require. A test file can fail before that.
      def recognise(runner, library)
        @libraries[runner] = library
      end

      # Notes the file that defines each subclass of `base`, the class of the tests of `runner`.
      def watch_subclasses(base, runner)
        @runner ||= runner
        Hooks.wrap(base.singleton_class, :inherited) do |inherited, subclass|
          @runner = runner if (@class_files[subclass] = file_on_stack(caller_locations(2)))
          inherited.call(subclass)
        end
      end

      def class_file(test_class)
        @class_files[test_class]
      end

      # The test that is a method of `test_class`. It belongs to the class's file if it comes from a
      # shared module or from a helper that defines tests, and else to its own.
      def identify(test_class, method_name, title)
        method = test_class.instance_method(method_name)
        source, line = method.source_location
        source &&= absolute(source)
        is_own = source && method.owner == test_class && usual_name?(source)
        file = (is_own ? source : class_file(test_class) || source).to_s
        ReportedTest.new(file, Session.test_name([test_class.name, title]), source, line)
      end

      # Whether a narrow run can do without `file`. One with no tests may set up the others.
      def unneeded?(file)
        !Request.file_selected?(file) && defines_tests?(file)
      end

      # The messages of the files that could not be loaded, and that are not reported yet.
      def take_failures
        failures = @failures
        @failures = {}
        failures
      end

      # RubyGems starts before the script's name is known, so this waits for the script.
      def watch_loading
        return unless RUBY_ENGINE == "ruby" && TracePoint.method_defined?(:instruction_sequence)

        TracePoint.trace(:script_compiled) do |event|
          next unless event.instruction_sequence.path == $PROGRAM_NAME

          event.disable
          watch_require if LOADERS.include?(File.basename($PROGRAM_NAME))
        end
      end

      # Loads `path` by calling the block, unless it is a test file that is not needed.
      def load_file(path, &load)
        return yield if @loading || Session.current

        file = absolute(File.path(path).sub(/(\.rb)?\z/, ".rb"))
        return yield unless defines_tests?(file)

        Request.file_selected?(file) && load_test_file(file, &load)
      end

      # Of the project's files on a stack, the innermost that is named as tests are, or else any.
      def file_on_stack(stack)
        files = Array(stack).map(&:absolute_path).compact
        files.select! { |file| file.b.start_with?(Session::START_FOLDER.b) }
        files.reject! { |file| file.b.include?("/vendor/") }
        files.find { |file| usual_name?(file) } || files.first
      end

      private

      def watch_require
        main = TOPLEVEL_BINDING.receiver
        main.define_singleton_method(:require) do |path|
          TestFiles.load_file(path) { super(path) }
        end
        main.singleton_class.send(:private, :require)
        # The first handler to be registered is the last to run.
        at_exit { report_if_no_runner_has }
      end

      def load_test_file(file)
        @loading = true
        yield
      rescue SystemExit
        @exited_while_loading = true
        raise
      rescue StandardError, ScriptError => e
        @failures[file] = Session.describe_error(e)
        e.set_backtrace(e.backtrace.reject { |frame| frame.start_with?(Request::FOLDER) })
        raise unless Request.keep_going?

        warn "#{file}: #{@failures[file]}"
      ensure
        @loading = false
      end

      def report_if_no_runner_has
        return if @failures.empty? && !@exited_while_loading

        runner = @runner || runner_of(@failures.keys.first)
        if runner
          session = Session.new(runner)
          session.finish unless @exited_while_loading
        elsif !@failures.empty?
          exit(false)
        end
      end

      # The runner whose library `file` or one of the tests' helpers names.
      def runner_of(file)
        return unless file

        helpers = Dir.glob(File.join(Session::START_FOLDER, "{test,spec}/*helper.rb"))
        text = [file, *helpers].map { |path| File.binread(path) }.join
        @libraries.keys.find { |runner| @libraries[runner] =~ text }
      end

      def defines_tests?(file)
        File.file?(file) && TEST_DEFINITION =~ File.binread(file)
      end

      def usual_name?(file)
        USUAL_NAME =~ File.basename(file).b
      end

      def absolute(path)
        File.expand_path(path, Session::START_FOLDER)
      end
    end
  end
end
