#import "../syntix.typ": *

#figure(
  image("/docs/syntix.svg", width: 100%),
  scope: "parent",
  caption: [Left: each kernel's best time with at most so many resident threads, from its #sweep-source exhaustive sweep. Right: the predicted gain over `equal` in each random mix, on a logarithmic axis, with the geometric mean. The last row is of the unseen seed.],
) <chart>

#wide(
  sizes-table(syntix),
  caption: [The elastic kernels on an #syntix.device.name, from #sweep-source sweeps. Registers are for a thread, and shared memory for a block. The grant is what the plan gives from the quick sweep, beside a neighbour of one idle warp, and the slowdown is the kernel's alone at that size.],
) <sizes>

= Results of the reproduction

== What the kernels need

#let kernels = swept(syntix)
#let needed-part(k) = threads(k.sizes.needed) / threads(k.sizes.resident)
#let wasteful = kernels.filter(k => k.threads_saved_share != none)
#let frugal = best(kernels, k => -needed-part(k))
@chart and @sizes give the waste that there is to take. Of the #spelled(kernels.len()) kernels,
#spelled(wasteful.len()) keep more threads resident than they need. The median kernel needs
#percent(median(kernels.map(needed-part))) of them, and #raw(frugal.tenant) only #percent(needed-part(frugal)).
No grant slows its kernel by more than #percent(calc.max(..kernels.map(k => k.sizes.slowdown)) - 1, digits: 1).
Grants lie above needs because the plan chooses among few sizes, and knows only the quick sweep.

== Does the #percent(claim) hold? <readings>

#wide(
  readings-table(syntix, unseen),
  caption: [Both readings of Syntix's figure, predicted. Threads saved is a figure of infill's plan alone. Each policy's reclaimed share is of the waste in the requests that it completed.],
) <both>

#let literal = threads-saved(syntix)
#let wasted(k) = threads(k.sizes.resident) - threads(k.sizes.needed)
#let weighted = wasteful.map(k => k.threads_saved_share * wasted(k)).sum() / wasteful.map(wasted).sum()
#let slightest = best(wasteful, needed-part)
*By the literal reading, infill #reaches(literal) Syntix's figure.* It saves #share-within(literal) of the wasted
threads (@both)#if is-close(literal) [, though #percent(claim) lies inside that interval]. The mean
counts all kernels alike, even #raw(slightest.tenant), which wastes only #percent(1 - needed-part(slightest))
of its threads. Weighted by the threads wasted, it is #percent(weighted).

#let strict = (..("all", "pairs", "mixes").map(group => reclaimed(syntix, group)), reclaimed(unseen, "mixes"))
#let reached = strict.filter(value => value.mean >= claim).len()
*By the strict reading, it #if reached == 0 [falls short] else [reaches it in #spelled(reached) of #spelled(strict.len()) settings].*
With all #spelled(ours(syntix).tenants.len()) at once, perfect packing would save
#percent(ours(syntix).reclaimable_share) of the GPU time. infill saves #percent(ours(syntix).saved_share), and so reclaims
#percent(strict.at(0).mean). It reclaims #percent(strict.at(1).mean) in pairs, #percent(strict.at(2).mean) in
random mixes, and #percent(strict.at(3).mean) in those of the unseen seed.

#let pairs = syntix.pairs.filter(pair => ours(pair).reclaimed_share != none).sorted(key: pair => ours(pair).reclaimed_share)
The readings differ because threads are seldom what limits speed. Two kernels that are both bound by DRAM, or both by
arithmetic, gain next to nothing together however few threads they hold. So #mix-name(pairs.last()) reclaim
#percent(ours(pairs.last()).reclaimed_share), while #mix-name(pairs.first()) reclaim
#percent(ours(pairs.first()).reclaimed_share). The strict figure reaches #percent(claim) in
#spelled(pairs.filter(pair => ours(pair).reclaimed_share >= claim).len()) of the #syntix.pairs.len() pairs.

== What do profiles add? <profiles>

#wide(
  policies-table(syntix),
  caption: [Predicted saved share and gain of every baseline and both ablations. A gain over pairs or mixes is a geometric mean, with its interval, and then the worst case in brackets.],
) <policies>

#let in-mixes(key, name) = over(syntix, "mixes", key, name: name)
*Shrinking is most of the gain, and needs no profile* (@policies). In random mixes infill gains
#times(in-mixes("over_streams", "infill").mean) over `streams`, but `equal` already gains
#times(in-mixes("over_streams", "equal").mean), and infill with no sizing only
#times(in-mixes("over_streams", "infill:right_sizing=0").mean). Much of that is fairness. Streams take turns
kernel by kernel, which starves short kernels, while shrunk kernels all stay resident. The GPU time saved rises
from #percent(in-mixes("saved_share", "streams").mean) under `streams` to
#percent(in-mixes("saved_share", "equal").mean) under `equal` and #percent(in-mixes("saved_share", "infill").mean) under infill.

*Profiles add the rest, mostly in a few mixes.* Over `equal`, infill gains #gain-within(in-mixes("over_equal", "infill"))
in random mixes and #times(gain(syntix, "equal")) with all #spelled(ours(syntix).tenants.len()) at once, but
#times(over(syntix, "pairs", "over_equal").mean) in pairs, where half an SM is about what a kernel needs anyway.
With no footprints it still gains #times(in-mixes("over_equal", "infill:footprints=0").mean), since
most of these kernels fill an SM with threads before anything else. This gain is that of the plan and the trial together: a part of it
comes from not shrinking where `equal` does harm, and `equal` falls to
#times(in-mixes("over_streams", "equal").least) of `streams` in its worst mix.

== The unseen seed, and the losses

#let fresh = over(unseen, "mixes", "over_equal")
#let worst = best(unseen.mixes, mix => -gain(mix, "equal"))
On the #unseen.mixes.len() mixes of the unseen seed, infill gains #gain-within(fresh) over `equal`, and
#gain-within(over(unseen, "mixes", "over_streams")) over `streams`. The median gain over `equal` is only
#times(median(gains(unseen.mixes, "equal"))), and the largest is #times(calc.max(..gains(unseen.mixes, "equal"))).
infill is more than #percent(noticeable) behind `equal` in #spelled(losses(unseen.mixes, "equal")) of the mixes, and
behind `streams` in #spelled(losses(unseen.mixes, "streams")). Its worst is #fixed(fresh.least, digits: 3) of `equal`, with
#mix-name(worst). It loses where a shrunk kernel's blocks land unevenly on the SMs, and stay so. The
seed is new, but the kernels and the model are not.

#let costly = unseen.mixes.filter(mix => ours(mix).saved_share < 0)
#let is-short(tenant) = tenant.name.ends-with("-small") or tenant.name.ends-with("-tiny")
#if costly != () [
  Sharing does not always pay. In #spelled(costly.len()) of these mixes the saved share is negative,
  down to #percent(over(unseen, "mixes", "saved_share").least) under infill and
  #percent(over(unseen, "mixes", "saved_share", name: "streams").least) under `streams`.
  #if costly.all(mix => ours(mix).tenants.all(is-short)) [They have only small and tiny inputs, where the host's launches are the limit.]
]
