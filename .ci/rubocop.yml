# The plug-ins run in the user's own Ruby, which can be old.
AllCops:
  TargetRubyVersion: 2.3
  NewCops: disable
  SuggestExtensions: false
Layout/LineLength:
  Max: 100
Style/StringLiterals:
  EnforcedStyle: double_quotes
Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes
Metrics:
  Enabled: false
Style/Documentation:
  AllowedConstants: [Countersign]
# The longer names come from a library, and the plug-ins may load none.
Style/SpecialGlobalVars:
  Enabled: false
