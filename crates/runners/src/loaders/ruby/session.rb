# frozen_string_literal: true

module Countersign
  # A test as it is reported. `source` and `line` say where it is written.
  ReportedTest = Struct.new(:file, :name, :source, :line)

  # One report, in the events of `formats/events.rs`. It is unfinished until it ends.
  class Session
    MAX_MESSAGE_LENGTH = 2000
    ESCAPE_CODE = /\e\[[0-9;:?]*[A-Za-z]/.freeze
    NESTED = "COUNTERSIGN_NESTED"
    # Tests change the current folder.
    START_FOLDER = Dir.pwd

    class << self
      # A runner that starts while another is running belongs to one of its tests.
      attr_accessor :current

      # Any text as valid UTF-8, without a terminal's escape codes.
      def plain_text(text)
        text = text.to_s.dup
        text.force_encoding("UTF-8") if %w[US-ASCII ASCII-8BIT].include?(text.encoding.to_s)
        text.encode("UTF-8", invalid: :replace, undef: :replace).scrub.gsub(ESCAPE_CODE, "")
      rescue EncodingError
        text.dump
      end

      # Joins a test's groups and title into a name that is the same in every run and every copy.
      def test_name(parts)
        name = parts.map { |part| plain_text(part).strip }.reject(&:empty?).join("::")
        without_addresses(name).gsub("#{plain_text(START_FOLDER)}/", "").tr("\r\n", "  ")
      end

      # Ruby shows an object with its address, which is another in each run.
      def without_addresses(text)
        text.gsub(/(#<[\w:]+):0x\h+/, '\1')
      end

      # Renames the second of two tests with one name to `NAME #2`. They must be in the order of
      # their definition, as the order in which they run can be random.
      def number_namesakes(tests)
        counts = Hash.new(0)
        tests.each do |test|
          count = counts[[test.file, test.name]] += 1
          test.name = "#{test.name} ##{count}" if count > 1
        end
      end

      def describe_error(error)
        "#{error.class}: #{plain_text(error.message)}"
      end
    end

    def initialize(runner)
      Hooks.stop_waiting
      @pid = Process.pid
      @failed = false
      # Tests replace `File` and its methods, so the report is opened before they run.
      path = File.join(Request::FOLDER, "out", "#{@pid}.#{runner}")
      @report = IO.new(IO.sysopen(path, "a"), "ab")
      emit(event: "start")
      Session.current = self
      environments.each { |variables| variables[NESTED] = "1" }
      TestFiles.take_failures.each { |file, message| fail_file(file, message) }
    end

    def failed?
      @failed
    end

    def record(test, outcome, message = "")
      @failed = true if outcome == "failed"
      message = Session.without_addresses(Session.plain_text(message))[0, MAX_MESSAGE_LENGTH]
      emit(test.to_h.merge(event: "test", outcome: outcome, message: message))
    end

    # Reports a failure that belongs to no one test.
    def fail_file(file, message)
      record(ReportedTest.new(file, ""), "failed", message)
    end

    def finish
      # A process that a test has forked can come here too.
      return unless Process.pid == @pid

      emit(event: "end")
      environments.each { |variables| variables.delete(NESTED) }
      Session.current = nil
    end

    private

    # What the processes that the tests start may inherit. Bundler keeps a copy to go back to.
    def environments
      has_copy = defined?(::Bundler::ORIGINAL_ENV) && !::Bundler::ORIGINAL_ENV.frozen?
      has_copy ? [ENV, ::Bundler::ORIGINAL_ENV] : [ENV]
    end

    def emit(event)
      fields = event.map { |key, value| "\"#{key}\":#{json(value)}" }
      @report.syswrite("{#{fields.join(",")}}\n")
    end

    def json(value)
      return "null" if value.nil?
      return value.to_s if value.is_a?(Integer)

      escaped = Session.plain_text(value).gsub(/["\\\x00-\x1f]/) { |c| format('\u%04x', c.ord) }
      "\"#{escaped}\""
    end
  end
end
