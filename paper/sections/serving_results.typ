#import "../serving.typ": *
#import "../tables.typ": *

#let bursty = predicted("traces-protect-bursty")
#let seven = predicted("traces-seven")
#let small = predicted("traces-reclaim-small")
#let heavy = predicted("traces-reclaim-heavy")

= Results for serving

These mixes replay PyTorch traces of BERT-small, ViT and Qwen that were recorded on an H100 @tracelens. Figures
marked #outside need _outside files_: other people's recordings or measurements that our repository neither holds nor
downloads. `make results` regenerates all the others from a clone.

The further baselines are stream priorities, and our reimplementations of the policies of Orion @orion,
REEF @reef and XSched @xsched, the last also with laxity. `equal` is left out, since no kernel here is elastic. Every policy gets
the same arrivals, host costs and mechanisms, and a search tunes each baseline for each mix. infill gets no search, but
its constants were chosen with these mixes in view too. Latency runs from a request's scheduled arrival, so queueing counts.

#let protection(p) = (
  if p.verdict == "overloaded" [overloaded] else if p.targets_met { strong(times(tail(p))) } else { times(tail(p)) },
  fixed(batch(p)),
)
#wide(
  ruled(
    10,
    (
      [], across(2)[BERT], across(2)[ViT in bursts], [Many targets], across(2)[Small tenants], across(2)[Large batches#outside],
      [Policy], ..([p99], [Qwen]) * 2, [Goodput], ..([Saved], [Reclaimed]) * 2,
    ),
    protect.policies.map(p => (
      raw(p.name),
      ..(protect, bursty).map(result => protection(policy(result, p.name))),
      within(policy(seven, p.name).goodput, policy(seven, p.name).ci95.goodput),
      ..(small, heavy).map(result => policy(result, p.name)).map(q => (percent(q.saved_share), percent(q.reclaimed_share))),
    )),
  ),
  caption: [Predicted results for serving, against tuned baselines. In the first two mixes a service runs beside Qwen. The p99 is the service's over its p99 alone, in bold if it meets its target, and beside it is Qwen's share. The last two have no targets.],
) <served>

== One target, many, and none

#let service = ours(protect).tenants.first()
In the first mix of @served, BERT serves Poisson arrivals with a target of #times(service.target_us / service.alone_p99_us) its p99
alone. The baselines that meet it hold batch work for most of each request, and the
best, #raw(best-protector(protect).name), leaves Qwen a share of #fixed(batch(best-protector(protect))). infill
spends the spare time, and leaves it #fixed(batch(ours(protect))). When ViT's requests come in bursts there is less to win:
#fixed(batch(ours(bursty))) against #fixed(batch(best-protector(bursty))).

#let (slower, faster, late) = ("slower", "faster", "late").map(name => ours(predicted("traces-" + name)))
The policy does not lean on exact profiles. With true times above or below the profile and more interference than it expects,
BERT's tail is #times(tail(slower)) and #times(tail(faster)). When completions are noticed as late as a sleeping
thread would notice them, it is #times(tail(late)).

#let rival = best(baselines(seven), p => p.goodput)
The third mix has #spelled(ours(seven).tenants.len()) models, each with a target. Its _goodput_ is the largest multiple of all
request rates at which queues are stable and every target is met. infill sustains
#times(ours(seven).goodput / policy(seven, "priority").goodput) the load of tuned priorities, and
#times(ours(seven).goodput / rival.goodput) that of the best baseline#if calc.abs(ours(seven).goodput - rival.goodput) < ours(seven).ci95.goodput [, which is within the noise].
ViT's bursts need the whole card, but BERT must keep running.

Without targets, infill has no edge over the best baseline. With #spelled(ours(small).tenants.len()) small tenants it saves
#percent(ours(small).saved_share) of the GPU time, and plain streams #percent(policy(small, "streams").saved_share). With
large batches on an RTX A4000#outside @ficks it saves #percent(ours(heavy).saved_share), and a tuned split
#percent(policy(heavy, "partition").saved_share). If a green context's waiting blocks hold up the primary context, which is not known, infill
saves #percent(heavy.what_if.lanes_hold_primary.saved_share) there.

== Mixes drawn at random

#let (usual, tuned, others) = ("arena", "arena-tuned", "arena-others").map(arena)
#figure(
  ruled(
    4,
    ([Run], [Targets met], [Mean], [Worst]),
    (
      ([Untuned baselines], usual),
      ([#h(0.7em)no lanes for anyone], arena("arena-lanes-off")),
      ([#h(0.7em)no footprints or curves], arena("arena", subject: "infill:footprints=0:curves=0")),
      ([#h(0.7em)other recordings], others),
      ([Baselines tuned for each mix], tuned),
    ).map(((label, run)) => (label, [#run.met of #run.winnable], times(run.mean_ratio), times(run.worst_ratio))),
  ),
  caption: [Random mixes of recordings#outside, predicted: the batch tenants' mean share under infill, over that under the best baseline that meets the targets.],
) <arena>

@arena draws mixes of recordings#outside with one target, several or none. infill gets #times(usual.mean_ratio) the batch work
of the best untuned baseline for each mix, but #times(tuned.mean_ratio) that of the best tuned one. What it offers
is thus a tuned baseline's result without the tuning.

On other recordings, with much longer kernels, it misses a target in #spelled(others.winnable - others.met) of
#others.winnable mixes, and falls to #times(others.worst_ratio). It loses where long steps cannot use a lane, and a
baseline runs them all and still meets the target. A mix outside this table
missed the target of a service with very short requests. infill can also miss a tight target where the service
itself is one long kernel.

== What each part adds

#let parts = (
  "infill": [None],
  "infill:slack=0": [Spare time],
  "infill:learning=0": [Learning],
  "infill:right_sizing=0": [Sizing and lanes],
  "infill:curves=0": [Scaling curves],
  "infill:footprints=0": [Footprints],
)
#figure(
  ruled(
    3,
    ([Part turned off], [Qwen's share \ beside BERT], [Work rate of a \ built-in mix]),
    parts.pairs().map(((name, label)) => (
      label,
      fixed(batch(policy(predicted("traces-ablation"), name)), digits: 3),
      fixed(policy(predicted("ablation"), name).work_rate),
    )),
    align: (left + bottom, right, right),
  ),
  caption: [Predicted effect on serving of turning one part of the policy off.],
) <ablation>

In @ablation, spare time matters most, and then learning and lanes. Footprints and curves add little, here as in
@arena: learning corrects a wrong crowding, and an equal split of the SMs is nearly the best.

== Against dividing the card

#let gpus(name) = spelled(named(predicted("traces-plan").modes, name).gpus)
#let replicas(name) = named(predicted("replicas").modes, name).completed_per_s
An operator's alternatives are a GPU for each tenant, time-slicing, MPS and MIG. On the same model and arrivals, with
every request captured and a tenth of each target kept as headroom, the
mix with many targets takes #gpus("dedicated") GPUs if each tenant has its own, #gpus("time-slicing") under time-slicing,
#gpus("mig") under MIG, #gpus("mps") under MPS and #gpus("infill") under infill. That saving is paid for in isolation. Busy replicas
of a small model, with no targets, get #times(replicas("mps") / replicas("infill")) as much done under MPS as under infill.
