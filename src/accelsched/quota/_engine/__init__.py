"""Kueue's scheduler, on ints. `decide`, `schedule`, `settle`, `predict` and `simulate` all run it.

**Configuration** (`hierarchy`, `tree`, `topology`, `plans`). A root cohort, with all below it, is a `Tree`.
Every queue and cohort in it has a `Cell` for each *pair* of a flavor and a resource, which holds its quota
and limits. A gang in a queue has a `Plan`: the flavors open to it, and the `Booking` that each choice would
make. All of this follows from the configuration alone, so it is worked out once and shared. Queues that
differ only in quota have the same `QueueFlavors`, and share the part of each plan that quota does not affect.

**State** (`state`, `tree_state`, `queue_state`, `entry`, `ledger`). A tree's usage is one flat list of ints.
Each queue keeps its running workloads (`Run`) in the order in which they would be preempted, and its waiting
ones (`Entry`) grouped by *shape*: equal priority and equal pod sets. `rebuild` makes a state from public
values or for a new configuration, and `status` reads the figures off one.

**A cycle** (`cycle`) has four steps:

1. Each queue offers one `Head`: its first waiting workload that is not parked. A head with a `Block`, such
   as a namespace that the queue does not select, is turned away. So is one with *doubts*, whose decision is
   unknown, unless the caller asks what would happen without them.
2. Each head gets flavors, victims and a pod count (`assignment`, `preemption`) against one `Snapshot` of
   the start of the cycle.
3. The heads are put in order and handled in turn (`resolve`). Each books its quota, so a later one
   may find that it no longer fits, or must look for nodes again. Even a head that cannot start may hold
   quota back from later ones.
4. Admitted heads start, and end the workloads that they replace. Victims are marked as evicted, and keep
   their quota until the caller stops them. In a BestEffortFIFO queue, a head that can neither fit nor
   preempt, and has no flavors left to try, is *parked* with all of its shape (Kueue calls them
   inadmissible). They wake when quota or nodes that they share are given up, or their tree is reconfigured.

Two more things carry over to the next cycle, as in Kueue. In a BestEffortFIFO queue, a workload that
preempted is *sticky*: it stays the head. And a scan of flavors that stopped early leaves a `Bookmark`, where
the next scan resumes. Workloads can preempt each other for ever, so a run of cycles watches for `loops`.

A queue under admission fair sharing orders its heads and victims by usage first (`usage_order`). Under
blockAdmission the whole cluster is one tree, and a cycle ends at the first head that must wait for pods.

**Shortcuts** (`lookahead`, `preemption.reach`). A run of cycles does not try the heads that are sure to
fail, unless they could bear on another head, and passes over cycles that have no others. Under fair sharing
it finds no borrowing level for a head that is about to be parked. `schedule` tries every head in full, and
the tests hold the two to the same decisions. They also check the quick tests before a search for victims.

**Invariants**

- Trees do not affect each other. So all root cohorts and lone queues that place pods on nodes are one *joint*
  tree, as are two between which a victim would move.
- A `Cluster` holds a `State` that nobody changes. An update forks it, copies only the trees and queues that
  it writes to, and seals the result. A replay keeps one fork to the end.
- Only memos change under a sealed state. They hold pure results, so no answer depends on earlier calls.
  The one exception is the private copy in which `_whatif.sandbox` tries other quotas.
- Between cycles, a queue's usage is the sum of its running workloads, evicted ones included, and a cohort's
  is what its children use beyond the quota that they do not lend. Searches for victims work on copies.
- A `Snapshot` is dropped as soon as a workload starts, stops or is evicted, or usage is sampled. Its fair
  shares are kept, but for those of that workload's queue and the cohorts above it.
- `TreeState.due` is false only if another cycle would change nothing.
- A cycle builds no reasons for a failed head. `quota._explain` does that afterwards, if someone asks.
"""
