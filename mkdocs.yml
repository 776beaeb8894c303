site_name: accelsched
site_description: Scheduling decisions for accelerator clusters, with their reasons and without a cluster.
theme:
  name: readthedocs
  highlightjs: false
strict: true
hooks: [.ci/docs_hooks.py]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: false
            show_source: false
            show_bases: false
            show_if_no_docstring: true
            inherited_members: true
            members_order: source
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: true
            extensions: [.ci/docs_hooks.py:AttrsFields]
nav:
  - Start: index.md
  - Kueue:
      - reference/manifests.md
      - reference/live.md
      - What an answer rests on: reference/evidence.md
      - Refused jobs: reference/refusals.md
      - reference/jobs.md
      - Replicas and changes: reference/changes.md
      - reference/quota.md
      - reference/cycles.md
      - reference/remedies.md
      - reference/lint.md
      - reference/review.md
      - reference/replay.md
      - reference/planning.md
      - reference/placement.md
  - Other domains:
      - reference/resources.md
      - reference/tasks.md
      - reference/gang.md
      - reference/gang-queues.md
      - reference/tpu.md
      - reference/partitions.md
  - Using it:
      - reference/cli.md
      - reference/embedding.md
      - reference/testing.md
      - upstream.md
      - benchmarks.md
      - architecture.md
  - API:
      - api/resources.md
      - api/gang.md
      - api/quota.md
      - api/tpu.md
      - api/partitions.md
      - api/manifests.md
      - api/advice.md
      - api/strategies.md
      - api/errors.md
