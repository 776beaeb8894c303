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
  - Guides:
      - guides/slurm.md
  - Kueue:
      - reference/kueue/manifests.md
      - reference/kueue/live.md
      - What an answer rests on: reference/kueue/evidence.md
      - Refused jobs: reference/kueue/refusals.md
      - reference/kueue/jobs.md
      - Replicas and changes: reference/kueue/changes.md
      - reference/kueue/quota.md
      - reference/kueue/cycles.md
      - reference/kueue/remedies.md
      - reference/kueue/lint.md
      - reference/kueue/review.md
      - reference/kueue/replay.md
      - reference/kueue/planning.md
      - reference/kueue/placement.md
  - Other domains:
      - reference/resources.md
      - reference/tasks.md
      - reference/gang.md
      - reference/gang-queues.md
      - reference/tpu.md
      - reference/slurm/partitions.md
      - reference/slurm/sites.md
      - reference/slurm/catalog.md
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
