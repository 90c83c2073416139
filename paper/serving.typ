// The results and figures of serving that several sections use.

#import "results.typ": *

#let protect = predicted("traces-protect")

// These are for a mix whose first tenant is a service, and whose last is batch work.
#let tail(p) = {
  let tenant = p.tenants.first()
  if tenant.p99_us != none and tenant.alone_p99_us != none { tenant.p99_us / tenant.alone_p99_us }
}
#let batch(p) = p.tenants.last().share
#let best-protector(result) = best(baselines(result).filter(p => p.targets_met), batch)

#let arena(name, subject: "infill") = predicted(name).at(subject).all
