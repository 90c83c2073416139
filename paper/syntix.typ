// The figures and tables of the Syntix experiment. Each table takes a predicted report or a card's,
// which may have fewer policies, one seed and no random mixes.

#import "results.typ": *
#import "tables.typ": *

#let syntix = predicted("syntix")
#let unseen = predicted("syntix-unseen")

// This leaves out helpers of a single block, such as the one that clears the histogram.
#let swept(result) = result.kernels.filter(k => k.sizes != none and k.grid.first() > 1)
#let sweep-source = swept(syntix).map(k => k.elastic.source).dedup().join(" or ")
#let has-estimates = swept(syntix).any(k => k.elastic.source != "measured")

#let threads(size) = size.blocks * size.threads
#let gain(mix, over, name: "infill") = policy(mix, name).geometric_mean_share / policy(mix, over).geometric_mean_share
#let gains(mixes, over) = mixes.map(mix => gain(mix, over))
#let losses(mixes, over) = gains(mixes, over).filter(gain => gain < 1 - noticeable).len()
#let mix-name(mix) = listed(ours(mix).tenants.map(tenant => raw(tenant.name)))

// Returns a policy's mean of a figure over the "pairs" or the "mixes", with its `ci95` and `least`.
#let over(result, group, key, name: "infill") = {
  let entry = named(result.at("over_" + group), name)
  if entry != none { entry.at(key, default: none) }
}

// Both readings have the same form as those means.
#let threads-saved(result) = (mean: result.threads_saved_share, ci95: result.ci95.threads_saved_share)
#let reclaimed(result, group, name: "infill") = {
  if group != "all" { return over(result, group, "reclaimed_share", name: name) }
  let p = policy(result, name)
  if p != none { (mean: p.reclaimed_share, ci95: p.ci95.reclaimed_share) }
}

#let share-within(value) = if value == none { dash } else { within(value.mean, value.ci95, format: percent) }
#let gain-within(value) = box(times(value.mean) + " " + sym.plus.minus + " " + fixed(value.ci95))
#let reaches(value) = if value.mean >= claim [reaches] else [falls short of]
#let is-close(value) = value.ci95 != none and calc.abs(value.mean - claim) <= value.ci95

#let label-of(name) = (
  "infill:right_sizing=0": [#h(0.7em)no sizing],
  "infill:footprints=0": [#h(0.7em)no footprints],
).at(name, default: raw(name))

#let sizes-table(result) = {
  let shape(size) = [#size.blocks#sym.times#size.threads]
  ruled(
    10,
    (
      [], across(3)[Footprint], across(4)[Blocks #sym.times threads], [], [],
      [Kernel], [Registers], [Shared KiB], [Limited by], [Asked], [Resident], [Needed], [Granted], [Slowdown], [Threads saved],
    ),
    swept(result).map(k => (
      raw(k.tenant),
      str(k.registers),
      fixed(k.shared_bytes / 1024, digits: 1),
      k.limited_by.replace("_", " "),
      ..("asked", "resident", "needed", "granted").map(size => shape(k.sizes.at(size))),
      times(k.sizes.slowdown),
      if k.threads_saved_share == none [no waste] else { percent(k.threads_saved_share) },
    )),
  )
}

// Each of `others` is a report whose random mixes get a row too.
#let readings-table(result, ..others) = {
  let row(label, value, cells) = if value != none and value.mean != none {
    let verdict = if value.mean >= claim [*Reached*] else [Not reached]
    (label, ..cells, share-within(value), verdict + if is-close(value) [, with #percent(claim) in the interval])
  }
  let strict(label, result, group) = row(
    [Reclaimed share, #label],
    reclaimed(result, group),
    ("streams", "equal").map(name => share-within(reclaimed(result, group, name: name))),
  )
  ruled(
    5,
    ([Reading], `streams`, `equal`, `infill`, [Syntix's #percent(claim)]),
    (
      row([Threads saved], threads-saved(result), (dash, dash)),
      strict([all #spelled(ours(result).tenants.len()) at once], result, "all"),
      strict([#result.pairs.len() pairs], result, "pairs"),
      strict([#result.mixes.len() random mixes], result, "mixes"),
      ..others.pos().map(other => strict([#other.mixes.len() mixes of an unseen seed], other, "mixes")),
    ).filter(row => row != none),
    align: (left, right, right, right, left),
  )
}

#let policies-table(result) = {
  let groups = ("pairs", "mixes").filter(group => result.at(group).len() > 0)
  let names = if groups == () { result.policies } else { result.at("over_" + groups.first()) }.map(p => p.name)
  let ratio(value) = if value == none { dash } else [#within(value.mean, value.ci95) (#fixed(value.least))]
  let cells(name, group) = {
    let figure(key) = over(result, group, key, name: name)
    (percent(figure("saved_share").mean), ratio(figure("over_streams")), ratio(figure("over_equal")))
  }
  let heads = ([Saved], [Over `streams`], [Over `equal`])
  ruled(
    3 + 3 * groups.len(),
    (
      [], across(2)[All at once], ..groups.map(group => across(3)[#result.at(group).len() #group]),
      [Policy], ..heads.slice(0, 2), ..groups.map(_ => heads).flatten(),
    ),
    names.map(name => (
      label-of(name),
      percent(policy(result, name).saved_share),
      if policy(result, "streams") == none { dash } else { fixed(gain(result, "streams", name: name)) },
      ..groups.map(group => cells(name, group)),
    )),
  )
}
