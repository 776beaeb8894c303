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
            show_root_heading: true
            heading_level: 3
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
  - concepts.md
  - Guides:
      - guides/pending.md
      - guides/pull-requests.md
      - guides/capacity.md
      - guides/embedding.md
      - guides/spark.md
      - guides/tpu.md
      - guides/slurm.md
  - Reference:
      - reference/cli.md
      - reference/limits.md
      - reference/embedding.md
      - reference/testing.md
  - Kueue:
      - reference/kueue/manifests.md
      - reference/kueue/live.md
      - reference/kueue/evidence.md
      - reference/kueue/jobs.md
      - reference/kueue/refusals.md
      - reference/kueue/changes.md
      - reference/kueue/quota.md
      - reference/kueue/cycles.md
      - reference/kueue/placement.md
      - reference/kueue/remedies.md
      - reference/kueue/lint.md
      - reference/kueue/review.md
      - reference/kueue/replay.md
      - reference/kueue/planning.md
  - Gangs, TPUs and resources:
      - reference/gang.md
      - reference/gang-queues.md
      - reference/tpu.md
      - reference/resources.md
      - reference/tasks.md
  - Slurm:
      - reference/slurm/partitions.md
      - reference/slurm/sites.md
      - reference/slurm/catalog.md
  - API:
      - api/explain.md
      - api/cluster.md
      - api/decide.md
      - api/check.md
      - api/plan.md
      - api/gang.md
      - api/tpu.md
      - api/partitions.md
      - api/resources.md
      - api/strategies.md
      - api/errors.md
  - About:
      - upstream.md
      - benchmarks.md
      - architecture.md
