# frozen_string_literal: true

# This is installed as `rubygems/defaults/ruby.rb`, which RubyGems looks for along RUBYLIB as it
# starts. So the plug-ins are loaded even if a script has set RUBYOPT for itself.
require File.expand_path("../../preload.rb", __dir__)
