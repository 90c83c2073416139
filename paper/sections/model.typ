#import "../results.typ": *
#import "../tables.typ": *

#let measurements = predicted("measurements")
#let contention = predicted("contention")
#let scaling = predicted("scaling")

= The model and its errors <model>

The model places blocks by the hardware's rules, and reproduces the published placements and kernel orders in our
tests. It charges for each decision, launch, event, copy and change of lane, and for the delay in noticing a
completion. Kernels that run together slow down by the pipes of the SMs that they share, queue for DRAM and
L2, and pay a little for neighbours on other SMs. The policy sees only profiles and completions. Every launch has
noise, and every predicted scaling curve has an error of its own.

#let quantities = (
  fewer_sms: [A network on fewer SMs],
  wasted_share: [Its wasted share],
  llm_prefill: [Prefill on half the SMs],
  llm_decode: [Decode on half the SMs],
  mig_ratio: [One MIG slice over another],
  mig_time: [Time on a MIG slice],
  mps_gain: [*Gain from MPS processes*],
  mps_cap: [Alone under an MPS cap],
  neighbour: [A neighbour on other SMs],
  tally_mps: [*Slowdown under MPS*],
  tally_priority: [*The same, with priorities*],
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
    5,
    ([Quantity], [Points], [Median], [Worst], [Bias]),
    measurements.pairs().map(((name, m)) => (quantities.at(name), str(m.n), ..(m.median, m.worst, m.bias).map(percent))),
  ),
  caption: [The model's errors against public measurements#outside @ficks @interfere @parva @igniter @tally @neusight. Bold marks the misses.],
) <measurements>

*Whole programs.* @measurements compares the model with other people's measurements. Its constants were fitted to
these or chosen with them in view, so other inputs will fare worse. It misjudges the harm that long training kernels do to a
service by up to #percent(measurements.tally_mps.worst), probably because its blocks end in step, and because the service there is
our stand-in for one whose traces were not published. It also overstates the gain from several MPS processes, which may
flatter any sharing of work that nearly fills the card.

#let held-out = scaling.errors.pairs().filter(((name, _)) => name.ends-with("fitted on the others")).map(array.last)
*Scaling curves.* Against #scaling.kernels kernel shapes that were measured on an RTX A4000#outside @ficks, the
predicted curves are off by #percent(scaling.errors.at("infill's model"), digits: 1), weighted by time. A network that is left out of the
fit is off by #percent(calc.min(..held-out)) to #percent(calc.max(..held-out)), but the networks are of only two families.
Taking speed to be in proportion to SMs is off by #percent(scaling.errors.at("in proportion to SMs")).

#let error(pair) = calc.abs(pair.predicted / pair.measured - 1)
#let hits(pairs) = pairs.filter(pair => error(pair) <= contention.tolerance).len()
#let score(label, pairs) = (label, [#hits(pairs) of #pairs.len()], percent(mean(pairs.map(error))), percent(calc.max(..pairs.map(error))))
#figure(
  ruled(
    4,
    ([Prediction], [Within #percent(contention.tolerance)], [Mean], [Worst]),
    (
      score([Slowdown, as fitted], contention.slowdowns),
      score([#h(0.7em)a kernel left out of the fit], contention.left_out.values().flatten()),
      score([#h(0.7em)without counters], contention.without_counters),
      score([Time until a pair ends], contention.pairs),
    ),
  ),
  caption: [The model's errors on pairs of microbenchmarks that share an RTX 5090 @interfere.],
) <interference>

*Interference.* With each kernel's hardware counters, the model is within #percent(contention.tolerance) on
#hits(contention.slowdowns) of #contention.slowdowns.len() measured slowdowns (@interference). It was fitted on those same pairs, so the second
row is the fairer test. Without counters, as for any PyTorch trace, it is close on only
#spelled(hits(contention.without_counters)). It is off by #percent(error(contention.pairs.last())) on two copies that together
overflow L2, because it knows nothing of working sets.

None of these data sets shrinks an elastic kernel. They check how the model shares a card, and not the
sweeps of @sizes. Errors of this size are also as large as infill's margins over the best baselines.
