- id: accelsched-lint
  name: accelsched lint
  description: Find Kueue queues, quotas and jobs that are valid but will not work as meant.
  entry: accelsched lint --skip-other-files
  language: python
  additional_dependencies: ["PyYAML>=6.0.1"]
  types_or: [yaml, json]
  # Objects are checked against each other, so the files must not be split among processes.
  require_serial: true
