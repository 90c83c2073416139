= Extending it to serving <serving>

A server's kernels come from libraries, and cannot be reshaped. infill therefore also takes plain launches,
closures that are given a stream, and captured CUDA graphs, which suit stock PyTorch. It cuts a graph where all of
its work passes through one edge, and launches the pieces as _segments_ on a _lane_: a stream priority, and
either the whole card or a green context. Work waits on the host and never on the GPU, where it could not be taken
back. The policy has no setting to tune, and adds four things to the plan above.

*Spare time.* From a tenant's arrivals, the policy follows the queue that it would have had alone. Its
_spare time_ is its target less the p99 of that queue. A segment's _crowding_ is the most that it holds
of any part of the card, and completions teach how much each tenant slows for it. A segment goes, just before it is
needed, if the delay that it could cause fits in every more urgent tenant's spare time. Under a tight target, that is
beside the end of a request, where it costs the tail least.

*Lanes.* These are Syntix's idea for kernels that cannot shrink. Batch tenants get green contexts that share no SM,
sized for the same sum of logarithms from their _scaling curves_, which give a kernel's time against its SMs. The policy
measures split and shared SMs in turn, and keeps the better. A kernel that is too long for a target gets only the
SMs that the target can do without.

*Fair shares.* Each batch tenant is owed what taking turns would give it. Others wait only while it has
had less.

*Containment.* A tenant that is overloaded or hung is scheduled as batch work until it recovers.
