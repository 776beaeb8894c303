"""Kueue's scheduler, on ints and without reasons. `decide`, `schedule`, `settle` and `simulate` all run it.

**Configuration** (`hierarchy`, `tree`, `topology`). Each root cohort, with all below it, is a `Tree`.
Every queue and cohort in it has a `Cell` for each *pair* of a flavor and a resource, which holds its quota
and limits. A gang in a queue has a `Plan`: the flavors open to it, and the `Booking` that each choice would
make. All of this follows from the configuration alone, so it is worked out once and shared.

**State** (`state`, `queue_state`, `entry`, `ledger`). A tree's usage is one flat list of ints. Each queue
keeps its running workloads (`Run`) in the order in which they would be preempted, and its waiting ones
(`Entry`) grouped by *shape*: equal priority and equal pod sets.

**A cycle** (`cycle`) has four steps:

1. Each queue offers one `Head`: its first waiting workload that is not parked.
2. Each head gets flavors, victims and a pod count (`assignment`, `preemption`) against one `Snapshot` of
   the start of the cycle.
3. The heads are put in order and handled in turn (`resolve`). Each books its quota, so a later one
   may find that it no longer fits. Even a head that cannot start may hold quota back from later ones.
4. Admitted heads start and victims are marked as evicted. In a BestEffortFIFO queue, a head that cannot start
   is *parked* with all of its shape (Kueue calls them inadmissible) until quota is given up in its tree.

Two things carry over to the next cycle, as in Kueue. A workload that preempted is *sticky*: it stays its
queue's head. And a scan of flavors that stopped early leaves a `Bookmark`, where the next scan resumes.

A queue under admission fair sharing orders its heads and victims by usage first (`usage_order`). Under
blockAdmission the whole cluster is one tree, and a cycle ends at the first head that must wait for pods.

**Shortcuts** (`lookahead`, `preemption.reach`). A run of cycles does not try the heads that are sure to
fail, unless they could bear on another head, and passes over cycles that have no others. `schedule` tries
every head, and the tests hold the two to the same decisions.

**Invariants**

- Trees do not affect each other. Families that share nodes, or between which a victim would move, are one
  joint tree.
- A `Cluster` holds a `State` that nobody changes. An update forks it, copies only the trees and queues that
  it writes to, and seals the result. A replay keeps one fork to the end.
- Only memos change under a sealed state. They hold pure results, so no answer depends on earlier calls.
- Between cycles, a queue's usage is the sum of its running workloads, evicted ones included, and a cohort's
  is what its children use beyond the quota that they do not lend. Searches for victims work on copies.
- A `Snapshot` is dropped as soon as a workload starts, stops or is evicted.
- `TreeState.due` is false only if another cycle would change nothing.
- Nothing here builds reasons for a failed head. `quota._explain` does that afterwards, if someone asks.
"""
