#import "../serving.typ": *
#import "../syntix.typ": *

#let experiments = measured.pairs().filter(((name, _)) => name.starts-with("syntix"))

= What has and has not been measured <card>

#if has-card [
  #let devices = measured.values().map(result => result.device.name).dedup()
  The tables that are captioned as measured come from an #listed(devices). All other results of infill in this paper are
  predictions. A visit to a card is short, so it runs fewer policies, seeds and mixes than the model does.
] else [
  *Nothing of infill has run on a GPU.* Its runtime, sweeps and harness have run only against a strict stand-in for the CUDA
  driver, on which times mean nothing. Every measurement in this paper is someone else's.
]
@status says what each input of the predictions rests on.

#figure(
  ruled(
    (auto, 1fr),
    ([Input], [Rests on]),
    (
      table.cell(colspan: 2, emph[Measured on cards, by others]),
      ([Models' kernels], [Traces of an H100 and other cards]),
      ([Block placement], [Published cases on older cards]),
      ([Interference], [A fit to an RTX 5090 and a V100]),
      ([Scaling curves], [A fit to an RTX A4000]),
      ([Cost of a launch], [Figures for an H200 and an RTX 5090]),
      ..if not has-estimates { (table.cell(colspan: 2, emph[Measured on a card, by infill]), [Elastic kernels], [Their sweeps]) },
      table.cell(colspan: 2, emph[Not measured]),
      ..if has-estimates { ([Elastic kernels], [A formula, for their times and sweeps]) },
      ([Other host costs], [Assumptions]),
      ([Green contexts], [Assumed not to hold up the primary one]),
    ),
    align: left,
  ),
  caption: [The inputs of the predictions.],
) <status>

#if not has-card [
  The host's costs matter, since the policy launches many short segments, and so does the shape of real sweeps, on which
  both readings rest. The repository has a program, `check-gpu`, that measures both in one short visit to a card. It
  interleaves the policies, and checks each tenant's output against its run alone.
]

#for (name, result) in experiments [
  #let run = if name.ends-with("-lanes-off") [without green contexts] else [with green contexts]
  #let literal = threads-saved(result)
  In the Syntix experiment #run, the card's figure for threads saved is #share-within(literal)#if literal.mean != none [, which #reaches(literal) Syntix's].
  #if ours(result) != none [
    With all at once, infill reclaims #share-within(reclaimed(result, "all")).
    #wide(readings-table(result), caption: [Both readings, *measured* #run.])
  ]
  #wide(policies-table(result), caption: [Saved share and gain, *measured* #run.])
]
#if experiments != () {
  wide(sizes-table(experiments.first().last()), caption: [The elastic kernels, from sweeps *measured* on the card.])
}

// The harness puts the model's prediction of the same run beside each policy's figures.
#let forecast(p, key) = if p.at("predicted", default: none) != none { p.predicted.at(key) }
#let study-row(name, p) = (
  raw(name),
  raw(p.name),
  p.verdict,
  if p.tenants.first().target_us == none { dash } else { times(tail(p)) },
  ..("saved_share", "reclaimed_share").map(key => (percent(p.at(key)), percent(forecast(p, key)))),
  fixed(p.geometric_mean_share, digits: 3),
  fixed(forecast(p, "geometric_mean_share"), digits: 3),
)
#let rows = measured.pairs().map(((name, result)) => result.policies.map(p => study-row(name, p))).sum(default: ())
// A float cannot break across pages, so many rows make several tables.
#for part in rows.chunks(32) {
  wide(
    ruled(
      10,
      (
        across(4)[], across(2)[Saved], across(2)[Reclaimed], across(2)[Mean share],
        [Study], [Policy], [Verdict], [p99], ..([Card], [Model]) * 3,
      ),
      part,
      align: (x, _) => if x < 3 { left } else { right },
    ),
    caption: [Studies *measured* on the card, beside the model's prediction of the same run. The p99 is the first tenant's, over its p99 alone.],
  )
}
