# frozen_string_literal: true

# Every Ruby process of a test command loads this file as it starts. It loads each runner's own
# `preload.rb`, which waits for that runner's classes to be defined.
#
# None of these files requires a library. That would activate a version of a gem before Bundler has
# chosen one, and would give the tests methods that they do not have otherwise.

$LOAD_PATH.delete(__dir__)

# A runner that one of the tests starts is a part of that test.
unless ENV.key?("COUNTERSIGN_NESTED")
  require_relative "hooks"
  require_relative "request"
  require_relative "session"
  require_relative "test_files"

  runners = File.join(Countersign::Request::FOLDER, "runners")
  Dir.entries(runners).sort.each do |runner|
    plugin = File.join(runners, runner, "preload.rb")
    require plugin if File.file?(plugin)
  end
  Countersign::TestFiles.watch_loading
end
