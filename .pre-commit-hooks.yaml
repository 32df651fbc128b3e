- id: countersign
  name: countersign
  description: Reads the staged change for weakened tests. It needs countersign on PATH.
  entry: action/pre-commit
  language: script
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
