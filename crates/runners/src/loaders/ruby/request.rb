# frozen_string_literal: true

module Countersign
  # What Countersign asks of this run. `instrumentation.rs` describes the files.
  module Request
    FOLDER = File.expand_path("../..", __dir__)
    WRITE_EDITS = <<-RUBY
      edits = JSON.parse(File.read(ARGV[0], encoding: "UTF-8"))
      edits.each { |path, text| File.binwrite(path, text) if path.end_with?(".rb") }
    RUBY

    @keep_going = File.exist?(File.join(FOLDER, "keep_going"))
    # The names of the only tests to run, by their file. It is nil if all are to run.
    @selection = nil
    if File.exist?(File.join(FOLDER, "only"))
      @selection = {}
      File.binread(File.join(FOLDER, "only")).each_line do |line|
        file, name = line.chomp.split("\t", 2)
        (@selection[file] ||= []) << name
      end
    end

    class << self
      # Whether to run every test, and to exit 0 whether or not they pass.
      def keep_going?
        @keep_going
      end

      def narrow?
        !@selection.nil?
      end

      # Whether the user's wish to stop at the first failure is set aside.
      def ignore_fail_fast?
        keep_going? || narrow?
      end

      def file_selected?(file)
        !narrow? || @selection.key?(file.b)
      end

      def selected?(file, name)
        return true unless narrow?

        names = @selection.fetch(file.b, [])
        names.include?("") || names.include?(name.b)
      end

      # Makes the edits that were kept until now, so that no earlier linter can object to them.
      # Another process reads them, as this one must not load the library for JSON.
      def write_late_edits
        edits = File.join(FOLDER, "late_edits")
        return unless File.exist?(edits)

        require "rbconfig"
        system({ "RUBYOPT" => nil }, RbConfig.ruby, "-rjson", "-e", WRITE_EDITS, edits)
      end
    end
  end
end
