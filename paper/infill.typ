#import "figures.typ": *
#import "results.typ": *

#let title = [infill: Filling a GPU's Idle SMs While Every Tenant Keeps Its p99]
#set document(title: title, date: none)
#set page(paper: "us-letter", margin: (x: 2.1cm, y: 2.4cm), columns: 2, numbering: "1")
#set text(size: 11pt)
#set par(justify: true)
#set heading(numbering: "1.1")
#show heading.where(level: 1): set text(size: 12pt)
#show heading.where(level: 2): set text(size: 11pt)
#set figure(placement: auto)
#show figure.caption: it => text(size: 9pt, align(left, it))

#let protect = predicted("traces-protect")
#let bursty = predicted("traces-protect-bursty")
#let seven = predicted("traces-seven")
#let small = predicted("traces-reclaim-small")
#let heavy = predicted("traces-reclaim-heavy")
#let syntix = predicted("syntix")
#let contention = predicted("contention")
#let scaling = predicted("scaling")
#let ours(result) = policy(result, "infill")
#let hits(pairs) = pairs.filter(pair => error(pair) <= contention.tolerance).len()
#let rival = best(baselines(seven), p => p.goodput)
#let on-card = measured("syntix")
#let card-note = if on-card == none [No card has run this yet, so the measured columns are empty.] else [Measured on an #on-card.device.name.]

#place(top + center, float: true, scope: "parent", pad(bottom: 1em, {
  text(size: 17pt, weight: "bold", title)
  parbreak()
  [The infill project]
}))

#heading(numbering: none)[Abstract]

Most GPU kernels leave much of the card idle. Plain CUDA streams recover a good part of that, and
ruin the latency tail as they do. infill is a co-scheduler for tenants that share a process. It
learns what each kernel needs, holds work on the host until it can do no harm, and shrinks kernels
that allow it, with no parameter set by hand. We evaluate it on a model of the GPU that runs the
scheduler's own code and is checked against other people's measurements. Beside a language model that
fills an H100, a latency tenant's p99 is predicted to stay at #times(tail(ours(protect))) its p99
alone, while the batch tenant keeps #percent(batch(ours(protect))) of its speed; the best tuned
baseline that meets the same target leaves it #percent(batch(best-protector(protect))).
#if on-card == none [*Nothing in this paper has been measured with infill on a card.*] Each table
says which of its figures are predicted and which are measured.

= The problem

A serving process often holds several models, and few of them can fill a modern GPU. A small batch
launches fewer blocks than the card has streaming multiprocessors (SMs). A streaming kernel saturates
DRAM long before it has used them all. A short kernel spends its time starting and draining. Giving
each model a GPU of its own pays for all of that idle hardware.

The hardware will run kernels from several streams together, but by simple rules. Released kernels
wait in line, only the first of them places blocks, and a running block is never evicted. So a large
grid holds up everything behind it, and a stream priority helps only as blocks end. In our main
experiment, priorities alone leave the latency tenant a predicted p99 of
#times(tail(policy(protect, "priority"))) its p99 alone.

Syntix @syntix showed a way to the idle capacity: profile how many threads and blocks a kernel
really needs, give it only those, and co-locate kernels on streams. It reports saving
#percent(cited.syntix_reclaimed_share) of the wasted resources on average. We take up that idea for
serving, where it meets two further demands. Most work comes from libraries whose kernels cannot be
reshaped, and some tenants have a target for their tail latency.

= Definitions

The card has $S$ SMs. A kernel's _footprint_ is its grid, block, registers and shared memory. Its
_scaling curve_ $t(n)$ is its time alone on $n$ SMs, and it _needs_ $n^*$, the fewest on which it runs
within a small tolerance of $t(S)$.

Let $A$ be the time that the completed requests would have taken in turn, each launched directly on the
whole card, and $T$ the time during which any was under way. The _saved share_ is $1 - T \/ A$. It
comes from clocks alone, and can be negative. A kernel's _need_ is the threads, block slots, registers
and shared memory that it holds at its smallest such size. For each of the four we add up every launch's
part of the card times its time. The largest sum, $N$, is the time that the work would take if it packed
perfectly, and the _reclaimed share_ is

$ (A - T) / (A - N). $

This is a strict reading of Syntix's figure, whose abstract gives no formula: it counts only what others
really used. It rests on the curves, and is undefined where little is wasted.

The _work rate_ is $A$ over the elapsed time, and a tenant's part of it is its _share_. Favouring one
tenant can raise the work rate, so we also compare geometric means of shares. _Latency_ runs from a
request's scheduled arrival, so queueing counts. _Goodput_ is the largest multiple of all request rates
at which queues are stable and every target is met.

= Design

== Profiles

infill records a program through CUPTI, or reads the traces of PyTorch and Nsight. A profile keeps each
kernel's footprint and each launch's time. On a card, a sweep over green contexts measures $t(n)$.
Otherwise a model predicts it, by splitting the kernel's time into a floor, a part on the SMs and a
part on DRAM.

An _elastic_ kernel is correct at any grid and block size. Its sweep bisects over the number of resident
blocks and then halves their threads, and the profile keeps the smallest geometry that is within
tolerance of the textbook launch, which has a thread for each item.

== Mechanisms

A tenant submits kernels, elastic kernels, closures that take a stream, or captured CUDA graphs.
Graphs are the fast path for stock PyTorch and cuBLAS. The runtime cuts a graph where all of its work
passes through one edge, so the pieces hold the same nodes and give the same bits. It launches them as
_segments_ on a _lane_: a stream priority, and either the whole card or a green context.

#figure(
  ruled(
    2,
    ([A tenant submits], [The policy chooses]),
    (
      ([A kernel launch], [When, and on which lane]),
      ([An elastic kernel], [Also its blocks and threads]),
      ([A captured graph], [When each piece goes, and where]),
      ([A closure on a stream], [When the whole goes]),
    ),
    align: left,
  ),
  caption: [The less a tenant's work hides, the more finely it can be packed.],
)

A graph has fixed addresses, so each request brings its own buffers, and the runtime copies in and out
around it. A tenant's work runs in the order of submission, across lanes too. A request that may go at
once is launched on the caller's thread, and a polling thread notices completions, since waking a
sleeping one would cost as much as a segment lasts.

Two rules keep this safe. Work waits on the host and never on the GPU, where it could not be taken
back. And a kernel whose blocks are all resident on the whole card may count on that, so it moves to
a narrower lane only if it is resident there too.

== The policy

A policy is a deterministic state machine with no clock, thread or CUDA call. infill's has four parts.

*Spare time.* From a tenant's arrivals, the policy follows the queue that it would have had alone. Its
_spare time_ is its target less the p99 of that queue. A segment's _crowding_ is the most that it holds
of the card's threads, block slots, registers or shared memory, or keeps busy of its SMs or DRAM, and
completions teach how much each tenant slows for it. A segment goes, just before it is needed, if the
delay that it could cause fits in every more urgent tenant's spare time. Under a tight target, that is
beside the end of a request, where it costs the tail least.

*Lanes.* Batch tenants get green contexts that share no SM, sized from their scaling curves to maximise
the weighted sum of the logarithms of their speeds. Curves can be wrong, so the policy measures split and
shared SMs in turn, and keeps the better. A kernel that is too long for a target gets only the SMs that
the target can do without. An elastic kernel instead shrinks to what its sweep says it needs.

*Fair shares.* Each batch tenant is owed what taking turns would give it. Others wait only while it has
had less, so tenants that fit together are never held.

*Containment.* A tenant that is overloaded or hung is scheduled as batch work until it recovers.

= The model, and how far to trust it

The same dispatcher and policies drive either a card or a discrete-event model. The model places
blocks by the rules above, and reproduces the published placements and kernel orders in our test
suite. It charges for each decision, launch, event, copy and change of lane, and for the delay in noticing a
completion. Kernels that run together slow down by the pipes of the SMs that they share, queue for DRAM and
L2, and pay a little for neighbours on other SMs. The policy sees profiles and completions only, through
the runtime's own learner. Every launch has noise, and every predicted curve has an error of its own.

#let measurements = predicted("measurements")
#let quantities = (
  fewer_sms: [A network on fewer SMs],
  wasted_share: [Its wasted share],
  llm_prefill: [Prefill on half the SMs],
  llm_decode: [Decode on half the SMs],
  mig_ratio: [One MIG slice over another],
  mig_time: [Time on a MIG slice],
  mps_gain: [Gain from MPS processes],
  mps_cap: [Alone under an MPS cap],
  neighbour: [A neighbour on other SMs],
  tally_mps: [Slowdown under MPS],
  tally_priority: [The same, with priorities],
  tally_time_slicing: [The same, time-sliced],
  tally_mps_share: [Batch share under MPS],
  tally_priority_share: [The same, with priorities],
  tally_time_slicing_share: [The same, time-sliced],
  cards_linear: [A product on another card],
  cards_elementwise: [An addition on another card],
  cards_models: [A model on another card],
)
#figure(
  ruled(
    4,
    ([Quantity], [Points], [Median], [Worst]),
    measurements.pairs().map(((name, m)) => (quantities.at(name), str(m.n), percent(m.median), percent(m.worst))),
  ),
  caption: [Absolute error of the model against six public data sets @ficks @interfere @parva @igniter @tally @neusight.],
) <measurements>

@measurements compares the model with other people's measurements. Its few constants were fitted to
these, so other inputs will fare worse. It overstates the harm that long training kernels do to a service
under MPS, probably for two reasons. Its blocks end in step, so each short kernel waits for a whole wave, and the service there is
our stand-in for one whose traces were not published.

#figure(
  ruled(2, ([Prediction], [Error]), scaling.errors.pairs().filter(((name, _)) => name != "fitted on this file").map(((name, value)) => (name, percent(value, digits: 1)))),
  caption: [Error of predicted scaling curves against #scaling.kernels kernel shapes measured on an RTX A4000 by the FICKS project @ficks, weighted by time.],
) <scaling>

@scaling shows the curves' error. A fit on the other networks carries to each with a modest loss, but
they are of two families, and the model's form was chosen with them in view.

#let kernels = contention.left_out.keys()
#figure(
  scope: "parent",
  ruled(
    kernels.len() + 3,
    ([Kernel], ..kernels.map(k => [beside #k]), [Left out: close], [Mean error]),
    kernels.map(k => (
      k,
      ..contention.slowdowns.filter(pair => pair.kernel == k).map(pair => {
        let cell = fixed(pair.predicted) + " / " + fixed(pair.measured)
        if error(pair) > contention.tolerance { strong(cell) } else { cell }
      }),
      [#hits(contention.left_out.at(k)) of #contention.left_out.at(k).len()],
      percent(mean-error(contention.left_out.at(k))),
    )),
  ),
  caption: [Slowdown of each kernel while another runs, predicted / measured. The measurements are of an RTX 5090, from GPU-interfere @interfere. Bold is off by more than #percent(contention.tolerance). The last two columns judge each kernel's pairs by a fit that left it out.],
) <matrix>

@matrix compares interference. The model is within #percent(contention.tolerance) on
#hits(contention.slowdowns) of #contention.slowdowns.len() slowdowns, with a mean error of
#percent(mean-error(contention.slowdowns)). Its constants were fitted on these same pairs, so the last
columns are the fairer test, and they are worse. Without counters, as for a PyTorch trace, it is close on
only #hits(contention.without_counters), and so gives a range. Of #contention.pairs.len() further pairs that were
timed to their end, it is close on #hits(contention.pairs). It is off by
#percent(error(contention.pairs.last())) on two copies that together overflow L2, because it knows
nothing of working sets.

= Evaluation

The mixes of real models replay PyTorch traces of BERT, ViT and Qwen that were recorded on an H100
@tracelens, and Nsight traces of an RTX A4000 @ficks. A trace holds no code, so these can only be
predicted. Each has a twin of built-in workloads that can also run on a card.

Every policy gets the same arrivals, host costs and mechanisms. The baselines are one stream; a stream
for each tenant; the same with priorities; a fixed split into green contexts; and our reimplementations of
the policies of Orion @orion, REEF @reef and XSched @xsched, the last with priorities and with
laxity, which are not those systems. A search tunes each baseline for each mix, and may give its batch work a lane. infill gets no search, but its constants were chosen with these
mixes in view. Intervals are 95% confidence intervals over #protect.seeds seeds.

== Protecting a tail

#let protection(p) = (
  if p.targets_met { strong(times(tail(p))) } else { times(tail(p)) },
  fixed(batch(p)),
)
#figure(
  ruled(
    5,
    ([], table.cell(colspan: 2, align: center)[Poisson], table.cell(colspan: 2, align: center)[Bursts], [Policy], [p99], [Batch], [p99], [Batch]),
    protect.policies.zip(bursty.policies).map(((a, b)) => (a.name, ..protection(a), ..protection(b))),
  ),
  caption: [Predicted p99 of a latency tenant over its p99 alone, and the share of Qwen beside it, over #seconds(protect). Bold meets the target.],
) <protect>

In @protect, BERT serves Poisson arrivals with a target of
#times(ours(protect).tenants.first().target_us / ours(protect).tenants.first().alone_p99_us) its p99
alone. The baselines that meet it hold batch work for most of each request, and the
best of them, #best-protector(protect).name, leaves Qwen a share of
#fixed(batch(best-protector(protect))). infill spends the slack, and leaves it
#within(batch(ours(protect)), ours(protect).tenants.last().ci95.share). When ViT's requests come in
bursts there is less to win: #fixed(batch(ours(bursty))) against
#fixed(batch(best-protector(bursty))) for #best-protector(bursty).name.

The policy does not lean on exact profiles. With true times off by a fifth either way and interference
doubled, the predicted tail is #times(tail(ours(predicted("traces-slower")))) and
#times(tail(ours(predicted("traces-faster")))). When completions are noticed as late as a sleeping
thread would notice them, it is #times(tail(ours(predicted("traces-late")))), and Qwen's share
is #fixed(batch(ours(predicted("traces-late")))), since the policy learns that delay. If a green context's waiting
blocks hold up the primary context, the tail is #times(tail(protect.what_if.lanes_hold_primary)) and the share
#fixed(batch(protect.what_if.lanes_hold_primary)).

== Many targets

#figure(
  bars(seven.policies.map(p => (p.name, p.goodput, if p.ci95.goodput == none { 0 } else { p.ci95.goodput }, p.name == "infill")), times),
  caption: [Predicted goodput of #ours(seven).tenants.len() models with their own targets on one H100.],
) <goodput>

@goodput raises the load on copies of BERT and ViT and one Qwen, each with a target. infill sustains
#times(ours(seven).goodput / policy(seven, "priority").goodput) the load of tuned priorities, and
#times(ours(seven).goodput / rival.goodput) that of the best baseline, #rival.name. The second margin
is small beside the intervals. Near this load ViT's own bursts set its tail, and BERT's tighter target
does not let it have the card to itself for as long as they last.

== What comes back

#figure(
  ruled(
    5,
    ([], table.cell(colspan: 2, align: center)[Small tenants], table.cell(colspan: 2, align: center)[Large batches], [Policy], [saved], [reclaimed], [saved], [reclaimed]),
    small.policies.zip(heavy.policies).map(pair => (pair.first().name, ..pair.map(p => (percent(p.saved_share), percent(p.reclaimed_share))))),
  ),
  caption: [Predicted shares of tenants that always have work, and no target.],
) <reclaim>

With #ours(small).tenants.len() small inference tenants (@reclaim), a predicted
#percent(ours(small).saved_share) of the GPU time is saved, which is #percent(ours(small).reclaimed_share)
of the waste. Plain streams save about as much. With large batches on a
small card, #percent(ours(heavy).saved_share) is saved. The tuned fixed split saves about as much or more on both mixes.

== Mixes drawn at random

#let arena = predicted("arena")
#let no-lanes = predicted("arena-lanes-off").infill.all
An arena draws #arena.infill.all.winnable mixes of seven recordings, with one target, several or none, and
compares the geometric mean of the batch tenants' shares with that under the best untuned baseline that
meets the targets. infill meets the targets of #arena.infill.all.met mixes, and scores
#times(arena.infill.all.mean_ratio) on average and #times(arena.infill.all.worst_ratio) at worst. Without
green contexts for anyone, it scores #times(no-lanes.mean_ratio) and #times(no-lanes.worst_ratio). Without
footprints and curves it scores #times(arena.at("infill:footprints=0:curves=0").all.mean_ratio).

== The Syntix experiment

#let swept(result) = result.kernels.filter(k => k.elastic != none and k.grid.first() > 1)
#let shape(point) = [#point.blocks#sym.times#point.threads]
#figure(
  ruled(
    4,
    ([], [Asks for], table.cell(colspan: 2, align: center)[Needs], [Kernel], [], [estimated], [measured]),
    swept(syntix).map(k => (
      k.tenant,
      shape(k.elastic.points.last()),
      shape(k.elastic.needed),
      if on-card == none [] else { shape(on-card.kernels.find(m => m.name == k.name).elastic.needed) },
    )),
  ),
  caption: [Blocks and threads of each elastic kernel. #card-note],
) <needs>

#let curves = if on-card == none { syntix } else { on-card }
#figure(
  unit-plot(
    swept(curves).map(k => {
      let natural = k.elastic.points.last()
      let whole = k.blocks_per_sm * curves.device.sms * natural.threads
      let points = k.elastic.points.filter(p => p.threads == natural.threads)
      (k.tenant, ((0, 0), ..points.map(p => (p.blocks * p.threads / whole, natural.duration_us / p.duration_us))))
    }),
    [resident threads, of the card's], [speed],
  ),
  caption: [Speed against resident threads, at the points that the sweep tried (#swept(curves).first().elastic.source).],
) <curves>

@needs and @curves show what the suite's elastic kernels need. A textbook launch asks for far more
threads than the card holds, and so blocks the line, while a fraction of the card's threads gives the
same speed. Without a card these curves are estimates, from counts of bytes and instructions and an
assumed memory latency.

#figure(
  ruled(
    5,
    ([], table.cell(colspan: 3, align: center)[Predicted], [Measured], [Policy], [saved], [reclaimed], [mean share], [saved]),
    syntix.policies.filter(p => ":" not in p.name).map(p => (
      p.name,
      percent(p.saved_share),
      percent(p.reclaimed_share),
      fixed(p.geometric_mean_share, digits: 3),
      if policy(on-card, p.name) == none [] else { percent(policy(on-card, p.name).saved_share) },
    )),
  ),
  caption: [All the elastic kernels at once. #card-note],
) <together>

#let pair-name(pair) = pair.policies.first().tenants.map(t => t.name).join(" + ")
#figure(
  ruled(
    5,
    ([], table.cell(colspan: 2, align: center)[Reclaimed, predicted], table.cell(colspan: 2, align: center)[Gain], [Pair], [streams], [infill], [pred.], [meas.]),
    syntix.pairs.map(pair => (
      pair-name(pair),
      ..("streams", "infill").map(p => percent(policy(pair, p).reclaimed_share)),
      times(gain(pair)),
      if on-card == none [] else { times(gain(on-card.pairs.find(m => pair-name(m) == pair-name(pair)))) },
    )),
  ),
  caption: [The elastic kernels in pairs, against plain streams as in Syntix. Gain is the ratio of the geometric means of shares. A dash means too little waste to divide by. #card-note],
) <pairs>

With all of them as tenants at once (@together), infill is predicted to save
#percent(ours(syntix).saved_share) of the GPU time, and the best baseline
#percent(best(baselines(syntix), p => p.saved_share).saved_share). That reclaims
#percent(ours(syntix).reclaimed_share) of the #percent(ours(syntix).reclaimable_share) that perfect packing
would save, short of Syntix's #percent(cited.syntix_reclaimed_share) but by a stricter measure. Its geometric
mean of shares is #times(gain(syntix)) that of plain streams, and much of that is fairness. Streams take turns
by kernel and so favour long kernels, while shrunk kernels all stay resident.

Of the #syntix.pairs.len() pairs (@pairs), #syntix.pairs.filter(pair => gain(pair) < 1).len() lose, the worst at
#times(calc.min(..syntix.pairs.map(gain))). The best, at #times(calc.max(..syntix.pairs.map(gain))), is
#pair-name(best(syntix.pairs, gain)). Kernels that are bound by the same thing gain no throughput
together, however well they fit.

== What each part adds

#let ablation = predicted("traces-ablation")
#let demo = predicted("ablation")
#let parts = (("infill", [nothing]), ("infill:slack=0", [slack]), ("infill:footprints=0", [footprints]), ("infill:curves=0", [curves]), ("infill:right_sizing=0", [right-sizing]), ("infill:learning=0", [learning]))
#figure(
  ruled(
    4,
    ([Without], [Qwen's share beside BERT], [Work rate, built-in mix], [Work rate, elastic mix]),
    parts.map(((name, label)) => (
      label,
      fixed(batch(policy(ablation, name)), digits: 3),
      fixed(policy(demo, name).work_rate),
      if policy(syntix, name) == none { dash } else { fixed(policy(syntix, name).work_rate) },
    )),
  ),
  caption: [Predicted effect of turning one part of the policy off. A dash was not run.],
) <ablation>

@ablation turns the parts off in turn. Slack matters most, and then learning and lanes. Footprints add
next to nothing, since learning corrects a wrong crowding, and curves add a little where the batch work is a
mix of small grids, streaming and arithmetic.

== Runnable twins

#let twins = ("protect", "protect-bursty", "seven", "reclaim-small", "reclaim-heavy")
#let twin-cell(result, name) = {
  let p = policy(result, name)
  if p == none [] else { percent(p.saved_share) + if p.targets_met { hide[\*] } else [\*] }
}
#figure(
  scope: "parent",
  ruled(
    1 + 2 * twins.len(),
    ([], ..twins.map(mix => table.cell(colspan: 2, align: center, mix)), [Policy], ..twins.map(_ => ([pred.], [meas.])).flatten()),
    predicted("protect").policies.map(p => (p.name, ..twins.map(mix => (twin-cell(predicted(mix), p.name), twin-cell(measured(mix), p.name))))),
  ),
  caption: [Saved share on the built-in twins, with untuned baselines. A star marks a missed target. #card-note],
) <twins>

@twins is the part of the evaluation that anyone with a card can repeat. The harness interleaves the
policies, repeats until the noise is low, compares every tenant's output with its run alone, and prints
the model's prediction beside each measurement. Its time-slicing is real, with a process for each
tenant. Their kernels' times are estimates until a card has timed them.

== Against dividing the card

#let plan = predicted("traces-plan")
#let replicas = predicted("replicas")
#let mode(result, name) = result.modes.find(m => m.name == name)
#let millis(us) = fixed(us / 1000, digits: 3)
#figure(
  ruled(
    5,
    ([], [With targets], table.cell(colspan: 3, align: center)[Replicas], [Mode], [GPUs], [a second], [p50, ms], [p99, ms]),
    plan.modes.zip(replicas.modes).map(((a, b)) => (
      a.name,
      str(a.gpus),
      ..if b.gpus > 1 { (dash,) * 3 } else {
        (fixed(b.completed_per_s, digits: 0), millis(b.tenants.first().p50_us), millis(b.tenants.first().p99_us))
      },
    )),
  ),
  caption: [Predicted: the H100s that the mix of @goodput needs at its base rate, and what #replicas.modes.first().tenants.len() busy replicas of a small model get from one A100.],
) <modes>

An operator's alternatives are not other stream policies, but a GPU for each tenant, time-slicing, MPS
and MIG. The planner places the same tenants under each of these, on the same model and arrivals, and
counts whole GPUs (@modes). For the models with targets, infill needs #mode(plan, "infill").gpus, MPS
#mode(plan, "mps").gpus and MIG #mode(plan, "mig").gpus. That saving is paid for in isolation, and where
faults must be isolated, the planner recommends MIG.

Without targets, infill has no such edge. Busy replicas get more done under MPS. Taking turns gives
the best median and by far the worst tail, and a MIG slice is slow but steady.

= Limits

#if on-card == none [
  The runtime has run only against a strict stand-in for the CUDA driver. The model's host costs are
  other people's figures or our assumptions, and the policy launches many short segments, so those costs
  matter. That each green context has a waiting line of its own is unconfirmed, so reports give
  their headline both ways.
]

Tenants share a process, and so an address space and a fault domain. Separate containers need MPS or
MIG. The model replays each request on one stream, knows no working sets, and without counters takes a
full SM for a busy one. A closure cannot be cut, and neither can a single long kernel, so either bounds
what any policy can do for a tail. The baselines that are named after systems lack those systems'
own mechanisms, such as killing a kernel.

= Related work

Syntix @syntix profiles threads and blocks and co-locates kernels on streams; our elastic kernels and
the reclaimed share come from it. Orion @orion intercepts CUDA and library calls, and schedules the
operations of one urgent client and several best-effort ones by their profiled needs. REEF @reef, for
an AMD GPU, kills best-effort kernels when a real-time task arrives, and pads the real-time kernels with
others. XSched @xsched gives many kinds of accelerator a preemptible command queue, and separates policy
from mechanism as we do. infill intercepts nothing and kills nothing. It asks tenants for graphs or
launches, and takes a target for each in place of a priority.

NVIDIA's time-slicing interleaves processes with no isolation of memory or faults, which MIG provides
by dividing the card @operator. infill's planner compares these and MPS with infill on the same model,
and recommends them where they do as well.

#bibliography("sources.yml", title: "References", style: "ieee")
