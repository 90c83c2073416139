#import "../syntix.typ": *

= Method

== Sweeps

On a card, infill reads footprints through CUPTI, and _sweeps_ an elastic kernel by timing it alone at smaller sizes.
The _quick_ sweep bisects over the number of resident blocks, and then halves their threads. It is all that
the scheduler sees. The _exhaustive_ sweep tries every block size, each with ever fewer blocks until the
kernel has plainly slowed, and serves only to find the need. For our kernels they try on average
#fixed(mean(swept(syntix).map(k => k.elastic.points.len())), digits: 0) and
#fixed(mean(swept(syntix).map(k => k.elastic.exhaustive.len())), digits: 0) sizes.

#if has-estimates [
  *The sweeps behind our predictions are estimates from a formula.* It takes a kernel's time to be a fixed cost plus the
  longest of three: its bytes at the bandwidth of DRAM, its instructions at the peak rate, and an assumed
  latency for each dependent step in each round of its resident threads. Registers and shared memory come from the
  compiler. The exhaustive sweep comes from the same formula as the quick one. *So threads saved tests the
  scheduler's sizing, and not a card:* it shows how close a few tries come to the need on a noiseless curve.
  In the mixes too, a shrunk kernel follows its sweep, with a random error that is small near its need. That
  favours a policy that reads sweeps.
] else [
  The sweeps behind our predictions were measured on a card.
]

== A plan that divides each SM

A shrunk kernel stays resident until it ends, so the sizes of those that run together must fit in an SM. The plan starts
from an equal split by weight, and seeks the sizes that maximise $sum_i w_i log v_i$,
where $w_i$ is a tenant's weight and $v_i$ the speed that its sweep promises. Threads, block slots, registers
and shared memory must each fit. More threads are worth nothing to a kernel once the kernels together
saturate the SMs or DRAM, or once the host cannot launch it faster, so they go to one that only waits on
latency. Beyond its own part, no kernel gets more than it needs. Each launch improves the plan by one step,
which keeps every decision short.

== A trial that checks it

Sweeps can be wrong, and blocks can land unevenly. The scheduler therefore measures the tenants' speeds
under the plan, then under the equal split, and then with no shrinking where that might be as good. It
measures close ways again, keeps the best by the same sum, and repeats the trial from time to time.
The cost of the trials is in all our figures.

== Kernels, mixes and baselines

#let mix-sizes = syntix.mixes.map(mix => ours(mix).tenants.len())
We use #spelled(swept(syntix).len()) elastic kernels (@sizes), chosen so that each part of a footprint
limits at least one. The first #spelled(ours(syntix).tenants.len()) run all at once, over
#spelled(syntix.seeds) seeds, and in all #syntix.pairs.len() pairs. Then #syntix.mixes.len() seeded random
mixes of #spelled(calc.min(..mix-sizes)) to #spelled(calc.max(..mix-sizes)) draw on all the kernels, with
large, small and tiny inputs. Every tenant always has work.

The baselines are `serial`, one stream for all; `streams`, one for each tenant; `partition`, a fixed, untuned split of
the SMs into green contexts; and `equal`, which gives each of $n$ kernels $1 \/ n$ of every SM and reads no
profile. Two ablations turn off a part of infill. With _no sizing_, nothing shrinks or is confined. With _no
footprints_, the plan still has the sweeps, but takes a kernel to hold the same part of every resource and to
load nothing. *infill's constants were chosen with these mixes in view,* so we also run
#unseen.mixes.len() mixes of a seed that played no part in that.

The same dispatcher and policies drive either a card or a discrete-event model of one (@model). One command
runs the whole experiment: `infill bench builtin:syntix` on a card, or `predict` in place of `bench` without one.
