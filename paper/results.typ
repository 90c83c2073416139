// Reads bench/results/, and formats what is there. The paper has no result that does not come
// through this file.

#let predicted(name) = json("/bench/results/predicted/" + name + ".json")
#let claim = json("/bench/results/cited.json").syntix_reclaimed_share

// The studies that came from a card, by name. `make paper` passes the names of the files.
#let measured = (
  sys.inputs.at("measured", default: "").split().sorted()
    .map(name => (name, json("/bench/results/measured/" + name + ".json")))
    .filter(((_, result)) => result.at("source", default: none) == "measured" and "policies" in result)
    .to-dict()
)
#let has-card = measured.len() > 0

// These belong to the definitions, and are not results. docs/glossary.md has the same values.
#let (tolerance, too-slow, confidence) = (0.05, 0.1, 0.95)
// A mix is a loss if infill is further than this behind.
#let noticeable = 0.01

#let named(entries, name) = entries.find(entry => entry.name == name)
#let policy(result, name) = named(result.policies, name)
#let ours(result) = policy(result, "infill")
#let baselines(result) = result.policies.filter(p => not p.name.starts-with("infill"))
#let best(entries, score) = entries.sorted(key: score).last()
#let mean(values) = values.sum() / values.len()
#let median(values) = {
  let middle = (values.len() - 1) / 2
  mean((calc.floor(middle), calc.ceil(middle)).map(i => values.sorted().at(i)))
}

#let dash = [--]
#let fixed(value, digits: 2) = {
  if value == none { return dash }
  // Scaling a float could turn it into a tie, and round it differently from the docs.
  let text = str(int(calc.round(decimal(calc.abs(value)) * calc.pow(10, digits))))
  text = "0" * calc.max(0, digits + 1 - text.len()) + text
  let sign = if value < 0 and text.trim("0") != "" { sym.minus } else { "" }
  sign + if digits == 0 { text } else { text.slice(0, -digits) + "." + text.slice(-digits) }
}
#let percent(value, digits: 0) = if value == none { dash } else { fixed(100 * value, digits: digits) + "%" }
#let times(value) = if value == none { dash } else { box(fixed(value) + sym.times) }
#let within(value, margin, format: fixed) = box(
  format(value) + if value != none and margin != none { " " + sym.plus.minus + " " + format(margin) },
)
#let seconds(result) = fixed(result.duration_us / 1e6, digits: 0) + sym.space.nobreak + "s"
#let spelled(count) = "none one two three four five six seven eight nine ten eleven twelve".split().at(count, default: str(count))
#let listed(items) = items.join(", ", last: " and ")

// Marks a figure that needs files which are neither in the repository nor downloaded.
#let outside = super(typographic: false, size: 0.75em, sym.dagger)
